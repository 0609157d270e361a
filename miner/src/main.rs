//! The `adit` program.

mod allocator;

#[global_allocator]
static ALLOCATOR: allocator::ExitWhenRefused = allocator::ExitWhenRefused;

fn main() -> std::process::ExitCode {
    allocator::share_one_arena_if_limited();
    adit::main()
}
