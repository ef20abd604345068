//! The `unmaze-cc` executable, which is also `unmaze-c++` when it is called by that name.

fn main() -> std::process::ExitCode {
    unmaze::run_compiler(std::env::args_os().collect())
}
