//! The `unmaze` executable.

fn main() -> std::process::ExitCode {
    unmaze::run(std::env::args_os().collect())
}
