fn main() -> std::process::ExitCode {
    a2a_sidecar::cli::main()
}
