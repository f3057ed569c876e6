package stack

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	pollInterval = 50 * time.Millisecond
	// readyTimeout is generous because several clusters may start at once on two cores.
	readyTimeout = 4 * time.Minute
	tailLines    = 40
)

// Command says how to start a Process.
type Command struct {
	Path    string
	Args    []string
	Env     []string // added to this program's environment
	Dir     string
	LogFile string // receives the output of every run
}

// Process is a program in a process group of its own, which can be killed, frozen and started again.
// Its methods are safe for concurrent use, and act on the latest run.
type Process struct {
	command Command

	mu     sync.Mutex
	latest *run
}

type run struct {
	cmd      *exec.Cmd
	logStart int64
	done     chan struct{}
}

// StartProcess starts the command. The process is killed when this program ends.
func StartProcess(command Command) (*Process, error) {
	first, err := launch(command)
	if err != nil {
		return nil, err
	}
	return &Process{command: command, latest: first}, nil
}

func launch(command Command) (*run, error) {
	log, err := os.OpenFile(command.LogFile, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	earlier, err := log.Stat()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(command.Path, command.Args...)
	cmd.Env = append(os.Environ(), command.Env...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = command.Dir, log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	r := &run{cmd: cmd, logStart: earlier.Size(), done: make(chan struct{})}
	guard, err := newGuard(`kill -s KILL -- "-$1"`, strconv.Itoa(cmd.Process.Pid))
	if err != nil {
		r.signal(syscall.SIGKILL)
		_ = cmd.Wait()
		return nil, err
	}
	go func() {
		_ = cmd.Wait()
		r.signal(syscall.SIGKILL) // whatever it left in its group
		guard.dismiss()
		close(r.done)
	}()
	return r, nil
}

func (r *run) ended() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

func (r *run) signal(signal syscall.Signal) {
	if !r.ended() {
		_ = syscall.Kill(-r.cmd.Process.Pid, signal)
	}
}

func (r *run) kill() {
	r.signal(syscall.SIGKILL)
	<-r.done
}

func (p *Process) run() *run {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.latest
}

// Name is the name of the log file, without its extension.
func (p *Process) Name() string { return strings.TrimSuffix(filepath.Base(p.command.LogFile), ".log") }

// PID is the id of the process and of its group.
func (p *Process) PID() int { return p.run().cmd.Process.Pid }

// Running reports whether the process has yet to end. A frozen one is running.
func (p *Process) Running() bool { return !p.run().ended() }

// Done is closed when the current run has ended.
func (p *Process) Done() <-chan struct{} { return p.run().done }

// Kill sends SIGKILL and waits for the end.
func (p *Process) Kill() { p.run().kill() }

// Freeze stops the process with SIGSTOP. Its connections stay open.
func (p *Process) Freeze() { p.run().signal(syscall.SIGSTOP) }

// Thaw undoes Freeze.
func (p *Process) Thaw() { p.run().signal(syscall.SIGCONT) }

// Terminate sends SIGTERM and returns what Wait does.
func (p *Process) Terminate(ctx context.Context) (exitCode int, err error) {
	r := p.run()
	_ = r.cmd.Process.Signal(syscall.SIGTERM)
	r.signal(syscall.SIGCONT)
	return p.wait(ctx, r)
}

// Wait returns the exit code, which is -1 after a fatal signal. It fails only if the context ends first.
func (p *Process) Wait(ctx context.Context) (exitCode int, err error) { return p.wait(ctx, p.run()) }

func (p *Process) wait(ctx context.Context, r *run) (int, error) {
	select {
	case <-r.done:
		return r.cmd.ProcessState.ExitCode(), nil
	case <-ctx.Done():
		return 0, p.explain(fmt.Errorf("still running: %w", ctx.Err()))
	}
}

// Restart kills the process, if it runs, and starts the same command again.
func (p *Process) Restart() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.restartLocked()
}

func (p *Process) restartLocked() error {
	p.latest.kill()
	next, err := launch(p.command)
	if err == nil {
		p.latest = next
	}
	return err
}

// Supervise starts the process again, after the delay, whenever it ends, as a kubelet would.
// The function that it returns ends the supervision.
func (p *Process) Supervise(delay time.Duration) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var supervisor sync.WaitGroup
	supervisor.Go(func() {
		for {
			r := p.run()
			select {
			case <-r.done:
			case <-ctx.Done():
			}
			if sleep(ctx, delay) != nil {
				return
			}
			p.mu.Lock()
			if p.latest == r {
				_ = p.restartLocked() // tried again after the next delay
			}
			p.mu.Unlock()
		}
	})
	return func() { cancel(); supervisor.Wait() }
}

// Log is all that the process has written to stdout and stderr, in all its runs.
func (p *Process) Log() string {
	text, _ := os.ReadFile(p.command.LogFile)
	return string(text)
}

// Tail is the end of Log, for error messages.
func (p *Process) Tail() string {
	lines := strings.Split(strings.TrimSpace(p.Log()), "\n")
	return strings.Join(lines[max(0, len(lines)-tailLines):], "\n")
}

// WaitForLog waits until the current run has written the text.
func (p *Process) WaitForLog(ctx context.Context, text string) error {
	start := p.run().logStart
	return p.WaitUntil(ctx, func(context.Context) error {
		if log := p.Log(); int64(len(log)) < start || !strings.Contains(log[start:], text) {
			return fmt.Errorf("has not logged %q", text)
		}
		return nil
	})
}

// WaitUntil repeats the check until it passes. It fails, with the end of the log, if the process ends first.
func (p *Process) WaitUntil(ctx context.Context, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	for {
		r := p.run()
		ended := r.ended()
		err := check(ctx)
		if err == nil {
			return nil
		}
		if ended {
			return p.explain(fmt.Errorf("ended (%s): %w", r.cmd.ProcessState, err))
		}
		if sleep(ctx, pollInterval) != nil {
			return p.explain(fmt.Errorf("%w: %w", ctx.Err(), err))
		}
	}
}

func (p *Process) explain(err error) error {
	return fmt.Errorf("%s: %w\n--- end of its log:\n%s", p.Name(), err, p.Tail())
}

func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
	case <-ctx.Done():
	}
	return ctx.Err()
}
