package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"sluice/app/internal/connect"
)

func newImportCommand() *cobra.Command {
	return commandGroup("import", "Write Pipeline YAML from another tool's definitions", newImportConnectCommand(), newImportBrooklinCommand())
}

type importConnectFlags struct {
	connect.Import
	server, worker, dir string
	names               []string
}

func newImportConnectCommand() *cobra.Command {
	var flags importConnectFlags
	cmd := &cobra.Command{
		Use:   "connect (CONNECTOR-FILE... | --server URL)",
		Short: "Write Kafka Connect's connectors as Pipelines",
		Long: `Write a Pipeline for each connector, from files of JSON or properties or from a running Connect.
With --worker it also writes the Components, and applies the worker's converters and config providers.

${env:NAME} becomes an envRef and ${directory:DIR:FILE} a fileRef. Any other secret becomes a new
variable, which standard error names. It writes nothing unless it can write all, and never overwrites.`,
		Example: `  sluice import connect orders.json
  sluice import connect --server http://connect:8083 --worker connect-distributed.properties --dir components`,
		RunE: flags.run,
	}
	cmd.Flags().StringVar(&flags.server, "server", "", connectFlagHelp)
	cmd.Flags().StringArrayVar(&flags.names, "connector", nil, "with --server, only the connector of this `name`; may be repeated")
	cmd.Flags().StringVar(&flags.worker, "worker", "", "Kafka Connect's worker `file`")
	cmd.Flags().StringVar(&flags.dir, "dir", "", "write files into this `folder`, not to standard output")
	cmd.Flags().StringVar(&flags.PubSub, "pubsub", connect.PubSubName, "without --worker, the pubsub `Component` to use")
	cmd.Flags().StringVar(&flags.State, "state", connect.StateName, "without --worker, the state `Component` to use")
	cmd.Flags().BoolVar(&flags.KeepSecrets, "keep-secrets", false, "write passwords and keys out, in files that only you can read")
	cmd.MarkFlagsMutuallyExclusive("worker", "pubsub")
	cmd.MarkFlagsMutuallyExclusive("worker", "state")
	return cmd
}

func (f *importConnectFlags) run(cmd *cobra.Command, files []string) error {
	if len(files) > 0 && (f.server != "" || f.names != nil) || len(files) == 0 && f.server == "" && f.worker == "" {
		return errors.New("name either connector files, or a running Connect with --server; see " + cmd.CommandPath() + " --help")
	}
	connectors, err := connect.ReadConnectors(files)
	if f.server != "" {
		var client *connect.Client
		if client, err = connectClient(f.server); err == nil {
			connectors, err = client.Connectors(cmd.Context(), f.names)
		}
	}
	if err == nil && f.worker != "" {
		f.Worker, err = connect.ReadWorker(f.worker)
	}
	var documents []connect.Document
	if err == nil {
		documents, err = f.Documents(cmd.Context(), connectors)
	}
	if err == nil && documents == nil {
		err = errors.New("that Connect has no connector; check --server")
	}
	if err == nil {
		err = f.write(cmd, documents)
	}
	if err != nil {
		return errors.New(inertLines(err.Error()))
	}
	for _, note := range f.Notes {
		fmt.Fprintln(cmd.ErrOrStderr(), "note:", inert(note))
	}
	return nil
}

func (f *importConnectFlags) write(cmd *cobra.Command, documents []connect.Document) error {
	if f.dir == "" {
		for _, d := range documents {
			if _, err := io.WriteString(cmd.OutOrStdout(), d.Text); err != nil {
				return err
			}
		}
		return nil
	}
	mode := os.FileMode(0o644)
	if f.KeepSecrets {
		mode = 0o600
	}
	paths, err := createAll(f.dir, documents, mode)
	for _, path := range paths {
		fmt.Fprintln(cmd.OutOrStdout(), "wrote", inert(path))
	}
	return err
}

// createAll leaves no file behind if it fails. It looks first, since a running sluice may watch the folder.
func createAll(dir string, documents []connect.Document, mode os.FileMode) (paths []string, err error) {
	for _, d := range documents {
		if _, err := os.Lstat(filepath.Join(dir, d.Name)); err == nil {
			return nil, fmt.Errorf("%s exists, so nothing was written; name another folder", filepath.Join(dir, d.Name))
		}
	}
	err = os.MkdirAll(dir, 0o755)
	for i := 0; err == nil && i < len(documents); i++ {
		var file *os.File
		if file, err = os.OpenFile(filepath.Join(dir, documents[i].Name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode); err == nil {
			paths = append(paths, file.Name())
			_, err = file.WriteString(documents[i].Text)
			err = errors.Join(err, file.Close())
		}
	}
	if err == nil {
		return paths, nil
	}
	for _, path := range paths {
		err = errors.Join(err, os.Remove(path))
	}
	return nil, err
}
