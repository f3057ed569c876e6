// Package stack installs, starts and stops the real servers that the tests, the demo and the benchmark run on.
//
// Every server listens on loopback, on free ports, and keeps its data in a temporary folder. Servers and
// folders go away with the program that started them, however it ends.
package stack
