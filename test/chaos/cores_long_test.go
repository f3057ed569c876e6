//go:build long

package chaos

import (
	"flag"
	"sync"
	"testing"
)

var busy = flag.Int("busy", 1, "how many of the tests that load the machine run at once")

var places = sync.OnceValue(func() chan struct{} { return make(chan struct{}, max(*busy, 1)) })

// occupy is t.Parallel for a test that loads the machine. It runs beside the tests that mostly
// wait, and takes turns with its own kind.
func occupy(t *testing.T) {
	t.Parallel()
	places() <- struct{}{}
	t.Cleanup(func() { <-places() })
}
