version: "2"
run:
  build-tags: [long]
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, durationcheck, errorlint, gocritic, misspell, nilerr, nolintlint, revive, unconvert, usestdlibvars]
  exclusions:
    presets: [std-error-handling]
  settings:
    depguard:
      rules:
        record-is-a-leaf:
          files: ["**/app/internal/record/*.go"]
          allow: [$gostd]
        loop-knows-no-client:
          files: ["**/app/internal/pipeline/*.go", "!$test"]
          allow: [$gostd, golang.org/x, sluice/app/internal/record, sluice/components/commit, sluice/components/wait]
        components-stand-alone:
          files: ["**/components/**/*.go", "!$test"]
          deny:
            - {pkg: sluice/app, desc: any Dapr app can use the components}
            - {pkg: sluice/test, desc: test code stays out of the product}
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
