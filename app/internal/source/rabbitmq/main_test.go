package rabbitmq

import (
	"flag"
	"testing"

	"sluice/test/stack"
)

func TestMain(m *testing.M) {
	// These tests mostly wait, so more of them than there are cores can run at once.
	if err := flag.Set("test.parallel", "12"); err != nil {
		panic(err)
	}
	stack.Main(m)
}
