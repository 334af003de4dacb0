fn main() -> std::process::ExitCode {
    mcp_authproof::internal::main()
}
