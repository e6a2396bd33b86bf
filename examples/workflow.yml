# A GitHub Actions workflow for a project whose tests call trivet.assert_agrees.
name: Sampler tests
on: [push, pull_request]
permissions:
  contents: read
jobs:
  test:
    runs-on: ubuntu-latest
    env:
      TRIVET_CACHE: ${{ github.workspace }}/.trivet-cache
    steps:
      - uses: actions/checkout@v4
      - uses: astral-sh/setup-uv@v6
      # CmdStan, compiled code and reference posteriors. Tests that use a baseline don't need this step.
      - uses: actions/cache@v4
        with:
          path: .trivet-cache
          key: trivet-${{ runner.os }}-${{ hashFiles('**/*.toml') }}
          restore-keys: trivet-${{ runner.os }}-
      # The plugin adds each check's report to the job summary.
      - run: uv run pytest --junitxml junit.xml
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: junit
          path: junit.xml
