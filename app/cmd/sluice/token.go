package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
)

// tokenFlags give the API's token. The environment is no flag's default, which --help would print.
type tokenFlags struct{ token, tokenFile string }

func (f *tokenFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.token, "token", "", "the API's `token`, which other users of the machine can see here; better set SLUICE_TOKEN")
	cmd.Flags().StringVar(&f.tokenFile, "token-file", "", "`file` that holds the API's token; also read from SLUICE_TOKEN_FILE")
	cmd.MarkFlagsMutuallyExclusive("token", "token-file")
}

// read gives "" if there is no token.
func (f *tokenFlags) read() (string, error) {
	token, file := f.token, f.tokenFile
	if token == "" && file == "" {
		if token, file = os.Getenv("SLUICE_TOKEN"), os.Getenv("SLUICE_TOKEN_FILE"); token != "" && file != "" {
			return "", errors.New("both SLUICE_TOKEN and SLUICE_TOKEN_FILE are set; keep one")
		}
	}
	if file != "" {
		content, err := os.ReadFile(file)
		if err != nil {
			return "", fmt.Errorf("the token file: %w", err)
		}
		token = string(content)
	}
	trimmed := strings.TrimSpace(strings.TrimPrefix(token, "\ufeff"))
	if trimmed == "" && token+file != "" || strings.ContainsFunc(trimmed, func(r rune) bool { return r < ' ' || r > '~' }) {
		return "", errors.New("the token must be one line of printable ASCII, not blank and not saved as UTF-16; make one with: openssl rand -hex 32")
	}
	return trimmed, nil
}
