// Package deploy tests what users install: the chart, Knative's resources, the archives and the set-up commands.
package deploy
