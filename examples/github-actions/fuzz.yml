# Fuzzes each pull request for ten minutes, and the main branch for an hour each night.
# Copy it to .github/workflows/. It expects an OSS-Fuzz script in fuzz/build.sh, a list in fuzz/known-findings,
# and the repository variables UNMAZE_REPOSITORY (OWNER/NAME) and UNMAZE_COMMIT.
name: fuzz

on:
  pull_request:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  actions: read
  contents: read
  security-events: write

defaults:
  run:
    shell: bash

jobs:
  fuzz:
    runs-on: ubuntu-latest
    container: rust:1.95-bookworm
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v5
      - uses: actions/checkout@v5
        with:
          repository: ${{ vars.UNMAZE_REPOSITORY }}
          ref: ${{ vars.UNMAZE_COMMIT }}
          path: .fuzz/unmaze
      - id: tool
        uses: actions/cache@v4
        with:
          path: /usr/local/cargo/bin/unmaze*
          key: unmaze-${{ vars.UNMAZE_COMMIT }}
      - run: make -C .fuzz/unmaze setup && .fuzz/unmaze/scripts/install-packages libc++-22-dev libc++abi-22-dev zip
      - if: steps.tool.outputs.cache-hit != 'true'
        run: make -C .fuzz/unmaze install

      - name: Build the harnesses
        run: unmaze oss-fuzz fuzz/build.sh -o .fuzz/new
      - if: github.event_name == 'pull_request'
        uses: actions/checkout@v5
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          path: .fuzz/base
      - name: Build those of the base branch
        if: github.event_name == 'pull_request'
        working-directory: .fuzz/base
        run: unmaze oss-fuzz fuzz/build.sh -o ../old

      - uses: actions/cache/restore@v4
        with:
          path: .fuzz/corpus
          key: corpus-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: corpus-
      - name: Fuzz
        id: fuzz
        run: |
          mkdir -p .fuzz/corpus
          if [ -d .fuzz/old ]; then
            budget=(--time 10m --baseline .fuzz/old --stop-on-crash)
          else
            budget=(--time 1h)
          fi
          unmaze fuzz -i .fuzz/corpus -o .fuzz/out "${budget[@]}" \
            --known fuzz/known-findings --min-edges 50 --harnesses .fuzz/new

      - name: Write the findings as SARIF, and pack their inputs
        id: report
        if: ${{ !cancelled() && steps.fuzz.outcome != 'skipped' }}
        # An artifact may not have a colon in a file's name, as the inputs do.
        run: |
          unmaze report .fuzz/out -o .fuzz/findings.sarif
          tar -cf findings.tar .fuzz/out/*/unmaze/{crashes,hangs}
      - if: ${{ !cancelled() && steps.report.outcome == 'success' }}
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: .fuzz/findings.sarif
          category: unmaze
      - name: Keep the failing inputs
        if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: findings
          path: findings.tar
          if-no-files-found: ignore

      - name: Merge what is new into the corpus
        id: merge
        if: ${{ !cancelled() && steps.report.outcome == 'success' && github.event_name != 'pull_request' }}
        run: |
          for campaign in .fuzz/out/*; do
            name=$(basename "$campaign")
            unmaze minimize -i "$campaign" -o ".fuzz/corpus/$name" -- ".fuzz/new/$name"
          done
      - if: ${{ !cancelled() && steps.merge.outcome == 'success' }}
        uses: actions/cache/save@v4
        with:
          path: .fuzz/corpus
          key: corpus-${{ github.run_id }}-${{ github.run_attempt }}
