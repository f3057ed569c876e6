package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"sluice/test/stack"
)

// serveCommand is the background half of up: it owns the brokers until down signals it.
const serveCommand = "serve"

const addresses = `Kafka     localhost:9092
RabbitMQ  localhost:5552 (streams), localhost:5672 (AMQP), http://localhost:15672 (guest/guest)
"make down" stops them and deletes their data.`

// openPIDFile opens the file that serve keeps locked. The lock tells whether the pid in it is still serve's.
func openPIDFile() (file *os.File, serving bool, err error) {
	cache, err := stack.CacheDir()
	if err != nil {
		return nil, false, err
	}
	if file, err = os.OpenFile(filepath.Join(cache, "up.pid"), os.O_CREATE|os.O_RDWR, 0o644); err != nil {
		return nil, false, err
	}
	err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return file, true, nil
	}
	return file, false, err
}

func up(ctx context.Context) error {
	if err := stack.InstallBrokers(ctx); err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.Command(self, serveCommand)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	output, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	cmd.Stderr = cmd.Stdout
	if err := cmd.Start(); err != nil {
		return err
	}
	report, err := io.ReadAll(output)
	if err != nil || string(report) != addresses {
		return errors.Join(fmt.Errorf("the brokers did not start: %s", report), err)
	}
	fmt.Println(addresses)
	return nil
}

func serve(ctx context.Context) error {
	file, serving, err := openPIDFile()
	if err != nil {
		return err
	}
	defer file.Close()
	if serving {
		fmt.Print(addresses)
		return nil
	}
	if _, err := fmt.Fprintln(file, os.Getpid()); err != nil {
		return err
	}
	brokers, err := stack.StartBrokers(ctx, stack.KafkaOptions{UsualPorts: true}, stack.RabbitMQOptions{UsualPorts: true})
	if err != nil {
		return err
	}
	defer brokers.Stop()
	fmt.Print(addresses)
	if err := errors.Join(os.Stdout.Close(), os.Stderr.Close()); err != nil { // lets up return
		return err
	}
	<-ctx.Done()
	return nil
}

func down(context.Context) error {
	file, serving, err := openPIDFile()
	if err != nil {
		return err
	}
	defer file.Close()
	if !serving {
		fmt.Println("The brokers are not running.")
		return nil
	}
	var pid int
	if _, err := fmt.Fscan(file, &pid); err != nil {
		return fmt.Errorf("read %s: %w", file.Name(), err)
	}
	if err := syscall.Kill(pid, syscall.SIGTERM); err != nil {
		return err
	}
	return syscall.Flock(int(file.Fd()), syscall.LOCK_EX) // free once the brokers are gone
}
