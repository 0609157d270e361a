//! The `adit` program.

mod allocator;

#[global_allocator]
static ALLOCATOR: allocator::ExitWhenRefused = allocator::ExitWhenRefused;

fn main() -> std::process::ExitCode {
    adit::main()
}
