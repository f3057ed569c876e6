# dapr run -f .    (after make build and make up)
version: 1
common:
  resourcesPaths: [components]
  apiListenAddresses: 127.0.0.1
  # sluice needs neither service. The CLI takes an empty scheduler address to mean its default, hence the space.
  placementHostAddress: ""
  schedulerHostAddress: " "
apps:
  # daprd looks for pluggable components only as it starts, so their host comes first.
  - appID: sluice-components
    appDirPath: .
    # Without an app port the CLI waits for this entry's daprd before it runs the command, while that daprd
    # waits for the command to serve the socket of the last run. The port is sluice's listener.
    appPort: 8083
    # The CLI stops this entry first, and would wait 5 s for it to outlast the app.
    command: [./bin/sluice, components, --linger, 0s]
  - appID: sluice
    appDirPath: .
    daprHTTPPort: 3500
    command: [./bin/sluice, run]
