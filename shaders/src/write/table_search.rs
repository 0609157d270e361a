//! Writes a table of constants as a naga function that finds an entry by binary search.
//!
//! The Vulkan driver of the Adreno 530 reads wrong values from a private array whose index is known
//! only at run time (gfx-rs/wgpu issue 2252). A function of comparisons needs no array.

use naga::{self as n, Handle};

const NOWHERE: n::Span = n::Span::UNDEFINED;

/// A function from an index to that entry of `table`. `word` is the type of both.
pub(super) fn function(table: &[u32], word: Handle<n::Type>) -> n::Function {
    let mut function = n::Function {
        name: Some("table".into()),
        arguments: vec![n::FunctionArgument {
            name: Some("index".into()),
            ty: word,
            binding: None,
        }],
        result: Some(n::FunctionResult { ty: word, binding: None }),
        ..Default::default()
    };
    let index = function.expressions.append(n::Expression::FunctionArgument(0), NOWHERE);
    function.body = search(&mut function.expressions, index, table, 0);
    function
}

/// A block that returns one of `entries`, the first of which has the index `first`.
fn search(
    expressions: &mut n::Arena<n::Expression>,
    index: Handle<n::Expression>,
    entries: &[u32],
    first: u32,
) -> n::Block {
    let mut literal =
        |word| expressions.append(n::Expression::Literal(n::Literal::U32(word)), NOWHERE);
    if entries.len() <= 1 {
        let value = Some(literal(entries.first().copied().unwrap_or(0)));
        return n::Block::from_vec(vec![n::Statement::Return { value }]);
    }
    let (lower, upper) = entries.split_at(entries.len() / 2);
    let middle = first + lower.len() as u32;
    let is_lower =
        n::Expression::Binary { op: n::BinaryOperator::Less, left: index, right: literal(middle) };
    let condition = expressions.append(is_lower, NOWHERE);
    let accept = search(expressions, index, lower, first);
    let mut block = n::Block::from_vec(vec![
        n::Statement::Emit(n::Range::new_from_bounds(condition, condition)),
        n::Statement::If { condition, accept, reject: n::Block::new() },
    ]);
    block.append(&mut search(expressions, index, upper, middle));
    block
}
