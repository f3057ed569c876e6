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
          files: ["**/app/internal/record/*.go", "!$test"]
          allow: [$gostd]
        loop-knows-no-client:
          files: ["**/app/internal/pipeline/*.go", "!$test"]
          allow: [$gostd, golang.org/x, sluice/app/internal/record, sluice/components/commit, sluice/components/wait]
        sources-stand-alone:
          files: ["**/app/internal/source/**/*.go", "!$test"]
          deny:
            - {pkg: sluice/app/internal/sink, desc: imports point down the table in docs/architecture.md}
            - {pkg: sluice/app/internal/transform, desc: imports point down the table in docs/architecture.md}
            - {pkg: sluice/app/internal/dapr, desc: imports point down the table in docs/architecture.md}
        sinks-stand-alone:
          files: ["**/app/internal/sink/**/*.go", "!$test"]
          deny:
            - {pkg: sluice/app/internal/source, desc: imports point down the table in docs/architecture.md}
            - {pkg: sluice/app/internal/transform, desc: imports point down the table in docs/architecture.md}
            - {pkg: sluice/app/internal/dapr, desc: imports point down the table in docs/architecture.md}
        values-know-no-system:
          files: ["**/app/internal/{transform,format,config}/**.go", "!$test"]
          deny:
            - {pkg: sluice/app/internal/source, desc: imports point down the table in docs/architecture.md}
            - {pkg: sluice/app/internal/sink, desc: imports point down the table in docs/architecture.md}
            - {pkg: sluice/app/internal/dapr, desc: imports point down the table in docs/architecture.md}
        parts-know-no-wiring:
          files: ["**/app/internal/{source,sink,transform,format,config,dapr}/**.go", "!$test"]
          deny:
            - {pkg: sluice/app/internal/assemble, desc: imports point down the table in docs/architecture.md}
            - {pkg: sluice/app/internal/supervisor, desc: imports point down the table in docs/architecture.md}
        engine-knows-no-api:
          files: ["**/app/internal/{source,sink,transform,format,config,dapr,assemble,supervisor}/**.go", "!$test"]
          deny:
            - {pkg: sluice/app/internal/api, desc: imports point down the table in docs/architecture.md}
            - {pkg: sluice/app/internal/operate, desc: imports point down the table in docs/architecture.md}
            - {pkg: sluice/app/internal/catalog, desc: imports point down the table in docs/architecture.md}
            - {pkg: sluice/app/internal/connect, desc: imports point down the table in docs/architecture.md}
            - {pkg: sluice/app/internal/brooklin, desc: imports point down the table in docs/architecture.md}
            - {pkg: sluice/app/internal/telemetry, desc: imports point down the table in docs/architecture.md}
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
