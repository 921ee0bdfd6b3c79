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
    env:
      # A release, or the folder of a build on the runner.
      TVM: ${{ vars.TVM || '0.27' }}
    steps:
      - uses: actions/checkout@v5
      - uses: astral-sh/setup-uv@v7
      - name: Install
        id: install
        run: |
          uv sync --no-dev --extra gpu
          mkdir -p runs "$HOME/tvm-fuzz-runs"
          echo "$PWD/.venv/bin" >> "$GITHUB_PATH"
          # Outside the checkout, which is cleaned: last night's findings must not be new again.
          echo "CORPUS=$HOME/tvm-fuzz-corpus" >> "$GITHUB_ENV"
          echo "NIGHT=$HOME/tvm-fuzz-runs/$GITHUB_RUN_ID-$GITHUB_RUN_ATTEMPT" >> "$GITHUB_ENV"
      - name: Replay the known bugs
        run: tvm-fuzz replay --device gpu --tvm "$TVM" --corpus "$CORPUS" --junit runs/replay.xml
      - name: Fuzz
        if: ${{ !cancelled() && steps.install.outcome == 'success' }}
        # With exec, cancelling the job signals the run itself, which then writes its summary.
        run: exec tvm-fuzz run --device gpu --tvm "$TVM" --corpus "$CORPUS" --time 8h --out "$NIGHT" --previous "$HOME/tvm-fuzz-runs"
      - name: Show the summary
        if: ${{ always() && steps.install.outcome == 'success' }}
        run: |
          cp -r "$NIGHT" runs/night
          cat runs/night/summary.md >> "$GITHUB_STEP_SUMMARY"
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
