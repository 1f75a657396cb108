name: Track upstream

on:
  schedule:
    - cron: "17 5 * * 1,4"
  workflow_dispatch:

permissions: {}

concurrency:
  group: track

jobs:
  # This job runs freshly published code, so its token can only read.
  measure:
    runs-on: ubuntu-24.04
    timeout-minutes: 260
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: astral-sh/setup-uv@v7
      # The step's limit is below the job's: a job that times out is cancelled, and uploads nothing.
      - run: uv run gradwatch track --summary summary.md
        timeout-minutes: 240
        env:
          # For the states of upstream reports: without one, GitHub answers 60 requests an hour.
          GITHUB_TOKEN: ${{ github.token }}
      # A build that failed or ran out of time does not hold back the results of the others.
      - if: ${{ !cancelled() && hashFiles('summary.md') != '' }}
        run: |
          cat summary.md >> "$GITHUB_STEP_SUMMARY"
          uv run gradwatch report
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() && hashFiles('summary.md') != '' }}
        with:
          name: tracked
          path: |
            summary.md
            reports
            harness/matrix.toml
            harness/locks

  propose:
    needs: measure
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      pull-requests: write
    steps:
      - uses: actions/checkout@v6
      - uses: actions/download-artifact@v8
        with:
          name: tracked
          path: ${{ runner.temp }}/tracked
      - run: |
          cp -r "$RUNNER_TEMP/tracked/reports" .
          cp -r "$RUNNER_TEMP"/tracked/harness/{matrix.toml,locks} harness
      # A new branch each time, so that nobody's commits to an earlier one are overwritten.
      - env:
          GH_TOKEN: ${{ github.token }}
          BRANCH: track-upstream-${{ github.run_id }}-${{ github.run_attempt }}
          TITLE: Record what upstream has published
        run: |
          git add reports harness
          git diff --cached --quiet && exit 0
          git switch --create "$BRANCH"
          git -c user.name="github-actions[bot]" \
            -c user.email="41898282+github-actions[bot]@users.noreply.github.com" commit -m "$TITLE"
          git push origin "$BRANCH"
          gh pr create --head "$BRANCH" --title "$TITLE" --body-file "$RUNNER_TEMP/tracked/summary.md"
