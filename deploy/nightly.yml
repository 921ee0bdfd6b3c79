# Copy to .github/workflows/ in a repository with a self-hosted runner labelled `gpu`.
name: Nightly fuzzing

on:
  schedule:
    - cron: "17 22 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency: nightly-fuzzing

jobs:
  fuzz:
    runs-on: [self-hosted, linux, gpu]
    timeout-minutes: 600
    steps:
      - uses: actions/checkout@v5
      - uses: astral-sh/setup-uv@v7
      - name: Install
        id: install
        run: |
          uv sync --no-dev --extra gpu
          mkdir -p runs
          echo "$PWD/.venv/bin" >> "$GITHUB_PATH"
          # Outside the checkout, which is cleaned: last night's findings must not be new again.
          echo "CORPUS=$HOME/tvm-fuzz-corpus" >> "$GITHUB_ENV"
      - name: Replay the known bugs
        run: tvm-fuzz replay --device gpu --corpus "$CORPUS" --junit runs/replay.xml
      - name: Fuzz
        if: ${{ !cancelled() && steps.install.outcome == 'success' }}
        # With exec, cancelling the job signals the run itself, which then writes its summary.
        run: exec tvm-fuzz run --device gpu --corpus "$CORPUS" --time 8h --out runs/night
      - name: Show the summary
        if: ${{ always() && hashFiles('runs/night/summary.md') != '' }}
        run: cat runs/night/summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: tvm-fuzz-report
          path: |
            runs/replay.xml
            runs/night/report.html
            runs/night/summary.*
            runs/night/junit.xml
            runs/night/errors/
