name: mcp-authproof
description: Test the authorization of a remote MCP server
branding:
  icon: lock
  color: blue

inputs:
  command:
    description: The command that starts the server. Quotes group words; nothing is expanded.
    default: ""
  url:
    description: The server's MCP endpoint. With a command, a free port and /mcp by default.
    default: ""
  options:
    description: Additional options of `mcp-authproof run`, split like the command.
    default: ""
  working-directory:
    description: The directory in which the command runs and authproof.toml is read.
    default: .
  report-dir:
    description: The output directory for run.json, junit.xml, report.sarif, report.md and report.html, relative to the working directory.
    default: authproof-reports

outputs:
  exit-code:
    description: 0 passed, 1 failed, 2 usage error, 3 incomplete (for example, a core suite was not tested).
    value: ${{ steps.run.outputs.exit-code }}

runs:
  using: composite
  steps:
    - name: Identify the sources
      id: sources
      shell: bash
      working-directory: ${{ github.action_path }}
      run: |
        digest=$(find .cargo Cargo.toml Cargo.lock src suites providers reports -type f | LC_ALL=C sort | xargs cat | git hash-object --stdin)
        echo "key=mcp-authproof-${ImageOS:-$RUNNER_OS}-$RUNNER_ARCH-$digest" >> "$GITHUB_OUTPUT"

    - name: Restore mcp-authproof
      id: restore
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/mcp-authproof
        key: ${{ steps.sources.outputs.key }}

    - name: Build mcp-authproof
      if: steps.restore.outputs.cache-hit != 'true'
      shell: bash
      working-directory: ${{ github.action_path }}
      run: |
        toolchain=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
        rustup run --install "$toolchain" cargo install --locked --path . --root "$RUNNER_TEMP/mcp-authproof"

    # Saved explicitly, because the automatic save at the end of a job is skipped when the job fails.
    - name: Save mcp-authproof
      if: steps.restore.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/mcp-authproof
        key: ${{ steps.sources.outputs.key }}

    - name: Run mcp-authproof
      id: run
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        ACTION_COMMAND: ${{ inputs.command }}
        ACTION_URL: ${{ inputs.url }}
        ACTION_OPTIONS: ${{ inputs.options }}
        ACTION_REPORTS: ${{ inputs.report-dir }}
      run: |
        echo "$RUNNER_TEMP/mcp-authproof/bin" >> "$GITHUB_PATH"
        arguments=(run)
        # xargs splits at spaces and honours quotes, but expands and runs nothing.
        append_arguments() {
          [[ $1 == *[![:space:]]* ]] || return 0
          xargs printf '%s\0' <<< "$1" > "$RUNNER_TEMP/mcp-authproof-words"
          while IFS= read -r -d '' word; do arguments+=("$word"); done < "$RUNNER_TEMP/mcp-authproof-words"
        }
        [[ -z $ACTION_URL ]] || arguments+=("$ACTION_URL")
        for report in json=run.json junit=junit.xml sarif=report.sarif markdown=report.md html=report.html; do
          arguments+=("--report=${report%%=*}=$ACTION_REPORTS/${report#*=}")
        done
        append_arguments "$ACTION_OPTIONS"
        arguments+=(--)
        append_arguments "$ACTION_COMMAND"

        code=0
        "$RUNNER_TEMP/mcp-authproof/bin/mcp-authproof" "${arguments[@]}" || code=$?
        echo "exit-code=$code" >> "$GITHUB_OUTPUT"
        case $code in 0 | 1 | 3) cat -- "$ACTION_REPORTS/report.md" >> "$GITHUB_STEP_SUMMARY" ;; esac
        exit "$code"
