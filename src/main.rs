fn main() -> std::process::ExitCode {
    nomadscope::run()
}
