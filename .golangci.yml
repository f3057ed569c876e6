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
      # The rows of the table in docs/architecture.md, from the top.
      rules:
        every-package-has-a-row:
          files:
            - "**/app/internal/**.go"
            - "!**/app/internal/{api,dashboard,telemetry,operate,catalog,reload,preflight,scaffold,connect,brooklin,javaclient,draft}/**.go"
            - "!**/app/internal/{supervisor,assemble,source,transform,sink,dapr,tlsconfig,config,format,pipeline,record}/**.go"
          deny: [{pkg: sluice/, desc: give the package a row in docs/architecture.md and a rule in .golangci.yml}]
        product-knows-no-test:
          files: ["**/app/**.go", "**/components/**.go", "!$test"]
          deny: [{pkg: sluice/test, desc: test code stays out of the product}]
        actions:
          files: ["**/app/internal/{operate,catalog,reload,preflight,scaffold}/**.go", "!$test"]
          deny:
            - {pkg: sluice/app/internal/api, desc: &down imports point down the table in docs/architecture.md}
            - {pkg: sluice/app/internal/dashboard, desc: *down}
            - {pkg: sluice/app/internal/telemetry, desc: *down}
        translators:
          files: ["**/app/internal/{connect,brooklin,javaclient,draft}/**.go", "!$test"]
          list-mode: lax
          deny: &the-rest [{pkg: sluice/app, desc: *down}]
          allow: [sluice/app/internal/connect, sluice/app/internal/javaclient, sluice/app/internal/draft, sluice/app/internal/tlsconfig, sluice/app/internal/config]
        supervisor:
          files: ["**/app/internal/supervisor/**.go", "!$test"]
          list-mode: lax
          deny: *the-rest
          allow: [sluice/app/internal/assemble, sluice/app/internal/dapr, sluice/app/internal/config, sluice/app/internal/pipeline, sluice/app/internal/record]
        wiring-and-parts:
          files: ["**/app/internal/{assemble,source,transform,sink,dapr}/**.go", "!$test"]
          list-mode: lax
          deny: *the-rest
          allow: [sluice/app/internal/source, sluice/app/internal/transform, sluice/app/internal/sink, sluice/app/internal/dapr,
            sluice/app/internal/tlsconfig, sluice/app/internal/config, sluice/app/internal/format, sluice/app/internal/pipeline, sluice/app/internal/record]
        parts-stand-alone:
          files: ["**/app/internal/{source,transform,sink,dapr}/**.go", "!$test"]
          list-mode: lax
          deny:
            - {pkg: sluice/app/internal/source, desc: &alone only assemble knows more than one part}
            - {pkg: sluice/app/internal/transform, desc: *alone}
            - {pkg: sluice/app/internal/sink, desc: *alone}
            - {pkg: sluice/app/internal/dapr, desc: *alone}
          # A part's own subfolders. The next three rules keep the other parts out of them.
          allow: [sluice/app/internal/source/rabbitmq/, sluice/app/internal/source/http/, sluice/app/internal/sink/function/, sluice/app/internal/transform/]
        inside-the-rabbitmq-source:
          files: ["**/app/internal/{source,transform,sink,dapr}/**.go", "!**/source/rabbitmq/**.go", "!$test"]
          deny: [{pkg: sluice/app/internal/source/rabbitmq, desc: *alone}]
        inside-the-http-source:
          files: ["**/app/internal/{source,transform,sink,dapr}/**.go", "!**/source/http/**.go", "!$test"]
          deny: [{pkg: sluice/app/internal/source/http, desc: *alone}]
        inside-the-function-sink:
          files: ["**/app/internal/{source,transform,sink,dapr}/**.go", "!**/sink/function/**.go", "!$test"]
          deny: [{pkg: sluice/app/internal/sink/function, desc: *alone}]
        settings:
          files: ["**/app/internal/{tlsconfig,config}/**.go", "!$test"]
          list-mode: lax
          deny: *the-rest
          allow: [sluice/app/internal/config, sluice/app/internal/format, sluice/app/internal/transform/expression, sluice/app/internal/transform/syntax]
        formats-and-languages:
          files: ["**/app/internal/format/**.go", "**/app/internal/transform/{expression,syntax}/**.go", "!$test"]
          list-mode: lax
          deny: *the-rest
          allow: [sluice/app/internal/format, sluice/app/internal/pipeline, sluice/app/internal/record]
        loop-knows-no-client:
          files: ["**/app/internal/pipeline/*.go", "!$test"]
          allow: [$gostd, golang.org/x, sluice/app/internal/record, sluice/components/buffers, sluice/components/commit, sluice/components/wait]
        record-is-a-leaf:
          files: ["**/app/internal/record/*.go", "!$test"]
          allow: [$gostd]
        components-stand-alone:
          files: ["**/components/**.go", "!$test"]
          deny:
            - {pkg: sluice/app, desc: any Dapr app can use the components}
            - {pkg: sluice/components/pluggable, desc: *down}
        leaves:
          files: ["**/components/**.go", "!**/components/{pluggable,kafkatxn}/**.go", "!$test"]
          deny: [{pkg: sluice/components/kafkatxn, desc: *down}]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
