//! The `adit` program.

fn main() -> std::process::ExitCode {
    adit::main()
}
