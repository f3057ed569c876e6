// Package pipeline is the loop that moves records from a source to a sink and commits their
// effects with the position. It imports no client of any outside system.
package pipeline
