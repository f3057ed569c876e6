# dapr run -f .    (after make build and make up)
version: 1
common:
  resourcesPaths: [components]
apps:
  # daprd looks for pluggable components only as it starts, so their host comes first.
  - appID: sluice-components
    appDirPath: .
    command: [./bin/sluice, components]
  - appID: sluice
    appDirPath: .
    daprHTTPPort: 3500
    command: [./bin/sluice, run]
