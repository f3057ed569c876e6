// Package operator follows an operator through the built sluice's commands, on real brokers.
package operator
