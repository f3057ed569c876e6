// Package chaos checks a ledger of records while processes, brokers and the network fail.
// The long runs have the build tag "long".
package chaos
