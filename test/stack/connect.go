package stack

import (
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"
)

// Connect is a Kafka Connect worker, with the connectors of test/bench/connect.
type Connect struct {
	*Process
	URL string
}

// StartConnect keeps the worker's files in dir. properties, as key=value, override its defaults,
// and env is added to the JVM's environment.
func StartConnect(ctx context.Context, kafka *Kafka, dir string, properties, env []string) (*Connect, error) {
	root, err := Root()
	if err != nil {
		return nil, err
	}
	classPath, err := ClassPath(ctx, "connect", "test/bench/connect/pom.xml")
	if err != nil {
		return nil, err
	}
	if err := os.Symlink(filepath.Dir(classPath), filepath.Join(dir, "libs")); err != nil {
		return nil, err
	}
	c := &Connect{URL: "http://" + FreeAddr()}
	c.Process, err = StartProcess(Command{
		Path: filepath.Join(root, "test", "bench", "connect", "worker"), Env: env, LogFile: filepath.Join(dir, "connect.log"),
		Args: append([]string{dir, "bootstrap.servers=" + kafka.Brokers(), "listeners=" + c.URL}, properties...),
	})
	if err != nil {
		return nil, err
	}
	if err := c.WaitUntil(ctx, c.healthy); err != nil {
		c.Kill()
		return nil, err
	}
	return c, nil
}

func (c *Connect) healthy(ctx context.Context) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, c.URL+"/health", nil)
	if err != nil {
		return err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return errors.New(resp.Status)
	}
	return nil
}
