//! The `unmaze-mpi` executable, which `--mpi` starts. It is the only process that loads MPI.

fn main() -> std::process::ExitCode {
    unmaze_mpi::relay::main()
}
