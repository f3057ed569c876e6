package rabbitmq

import (
	"testing"

	"sluice/test/stack"
)

func TestMain(m *testing.M) { stack.Main(m) }
