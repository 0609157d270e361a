//! Makes a failing input smaller, for as long as it still fails.

/// Each attempt may take a compilation.
const MAX_ATTEMPTS: usize = 500;

/// `smaller` gives the inputs that lack a part of one, with the boldest first. `fails` runs an input, and
/// returns how it has failed, if it has. The result is the last input that failed, unless none did.
pub fn shrink<T, Failure>(
    input: &T,
    smaller: impl for<'a> Fn(&'a T) -> Box<dyn Iterator<Item = T> + 'a>,
    mut fails: impl FnMut(&T) -> Option<Failure>,
) -> Option<(T, Failure)> {
    let (mut smallest, mut attempts_left) = (None::<(T, Failure)>, MAX_ATTEMPTS);
    loop {
        let current = smallest.as_ref().map_or(input, |(input, _)| input);
        let found = smaller(current).take(attempts_left).find_map(|candidate| {
            attempts_left -= 1;
            fails(&candidate).map(|failure| (candidate, failure))
        });
        match found {
            Some(found) => smallest = Some(found),
            None => return smallest,
        }
    }
}
