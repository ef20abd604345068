//! The `cargo-unmaze` executable, which cargo runs for `cargo unmaze`.

fn main() -> std::process::ExitCode {
    unmaze::run_cargo(std::env::args_os().collect())
}
