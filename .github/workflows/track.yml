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
    # The sweep of each new release and of the nightly takes most of it.
    timeout-minutes: 240
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: astral-sh/setup-uv@v6
      - run: uv run gradwatch track --summary summary.md >> "$GITHUB_STEP_SUMMARY"
      # One build that failed does not hold back the results of the others.
      - uses: actions/upload-artifact@v4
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
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: tracked
          path: ${{ runner.temp }}/tracked
      - run: |
          cp -r "$RUNNER_TEMP/tracked/reports" .
          cp -r "$RUNNER_TEMP"/tracked/harness/{matrix.toml,locks} harness
      - uses: peter-evans/create-pull-request@v7
        with:
          branch: track-upstream
          title: Record what upstream has published
          commit-message: Record what upstream has published
          body-path: ${{ runner.temp }}/tracked/summary.md

  # GitHub disables a schedule after 60 days with no activity; enabling it counts as some.
  stay-enabled:
    runs-on: ubuntu-24.04
    permissions:
      actions: write
    steps:
      - run: gh api --method PUT "repos/$GITHUB_REPOSITORY/actions/workflows/track.yml/enable"
        env:
          GH_TOKEN: ${{ github.token }}
