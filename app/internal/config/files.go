package config

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode"
	"unicode/utf8"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxFileSize = 1 << 20
	// daprd never finishes loading a folder with a document of 64 KiB, of whatever kind.
	maxDocumentSize = 60 << 10
)

// document is one YAML document.
type document struct {
	file, dir string
	root      *node
	// hidden says why daprd would not find the document, and the remedy. It is empty if daprd would.
	hidden string
}

func (d document) digest() string {
	hash := sha256.New()
	fmt.Fprintf(hash, "%q", d.dir)
	d.root.print(hash)
	return hex.EncodeToString(hash.Sum(nil))
}

// readFolder parses the files that daprd would. complete is false if a resource may have been missed.
func readFolder(dir string, mistakes *Mistakes) (docs []document, complete bool) {
	entries, err := os.ReadDir(dir)
	absolute, absErr := filepath.Abs(dir)
	if err = errors.Join(withoutPath(err), absErr); err != nil {
		mistakes.add(dir, 0, "", "cannot read the folder: %v; point --resources-path at a folder of YAML files", err)
		return nil, false
	}
	complete = true
	for _, entry := range entries {
		name := entry.Name()
		extension := strings.ToLower(filepath.Ext(name))
		litter := strings.HasPrefix(name, "._") || strings.HasPrefix(name, ".#") // of macOS and Emacs
		if entry.IsDir() || litter || extension != ".yaml" && extension != ".yml" {
			continue
		}
		itsDocs, ok := readFile(filepath.Join(dir, name), absolute, mistakes)
		docs, complete = append(docs, itsDocs...), complete && ok
	}
	return docs, complete
}

func readFile(file, dir string, mistakes *Mistakes) (docs []document, complete bool) {
	text, raw, err := readText(file)
	if err != nil {
		mistakes.add(file, 0, "", "%v", err)
		return nil, false
	}
	// daprd splits the raw bytes at "\n---", so it takes some files for one document.
	unsplit := !strings.Contains(raw, "\n---")
	if unsplit && len(raw) > maxDocumentSize {
		mistakes.add(file, 1, "", tooLarge, maxDocumentSize>>10)
		return nil, false
	}
	complete = true
	for i, p := range splitDocuments(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)) {
		root, ok := parseDocument(file, p, mistakes)
		complete = complete && ok
		if unsplit && i > 0 {
			p.hidden = "daprd reads only the first document of a file in UTF-16 or with CR line ends; save the file as UTF-8 with LF or CRLF"
		}
		if root != nil {
			docs = append(docs, document{file: file, dir: dir, root: root, hidden: p.hidden})
		}
	}
	return docs, complete
}

const tooLarge = "the document is larger than %d KiB, which daprd cannot load; split it, or move large values out with fileRef"

// readText reads a file of UTF-8, or of what its byte order mark says.
func readText(path string) (text, raw string, err error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return "", "", errors.New("not a regular file; use one, or a link to one")
	}
	var data []byte
	f, err := os.Open(path)
	if err == nil {
		defer f.Close()
		data, err = io.ReadAll(io.LimitReader(f, maxFileSize+1))
	}
	if len(data) > maxFileSize {
		return "", "", fmt.Errorf("the file is larger than %d MiB; use a smaller one", maxFileSize>>20)
	}
	if raw = string(data); err == nil {
		text, _, err = transform.String(textunicode.BOMOverride(transform.Nop), raw)
	}
	if err != nil {
		return "", "", fmt.Errorf("cannot read the file: %w; check its path and permissions", withoutPath(err))
	}
	return text, raw, nil
}

func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

// piece is the text of one document.
type piece struct {
	text   string
	line   int // of its first line in the file
	hidden string
}

// splitDocuments cuts where daprd does: before each line that begins with "---".
func splitDocuments(text string) []piece {
	parts := strings.Split(text, "\n---")
	pieces := make([]piece, len(parts))
	line := 1
	for i, part := range parts {
		pieces[i] = piece{text: part, line: line}
		line += strings.Count(part, "\n") + 1
		if i == 0 {
			continue
		}
		pieces[i-1].text += "\n"
		pieces[i].text = "---" + part
		rest, _, ended := strings.Cut(part, "\n")
		if trimmed := strings.TrimSpace(rest); trimmed != "" && trimmed[0] != '#' {
			pieces[i].hidden = "daprd drops what follows --- on the same line; begin the document on the next line"
		} else if !ended && rest != "" {
			pieces[i-1].hidden = "daprd drops a document that is followed by an unfinished --- line; end the file with a line break"
		}
	}
	return pieces
}

// badCharacter finds the first byte that YAML does not allow, or gives -1.
func badCharacter(text string) int {
	for i, r := range text {
		invalid := r == utf8.RuneError && !strings.HasPrefix(text[i:], string(utf8.RuneError))
		if invalid || unicode.IsControl(r) && r != '\n' && r != '\t' {
			return i
		}
	}
	return -1
}
