package reload

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// hashedBytes is past the size at which a file is refused.
const hashedBytes = 2 << 20

// snapshot gives the hash of each YAML file, by path. It goes by content, because times say
// nothing when Kubernetes repoints a link or a copy keeps them.
type snapshot map[string]string

var emptyFile = fmt.Sprintf("%x", sha256.Sum256(nil))

func takeSnapshot(dirs []string) snapshot {
	files := snapshot{}
	for _, dir := range dirs {
		entries, err := os.ReadDir(dir)
		if err != nil {
			files[dir] = err.Error()
		}
		for _, entry := range entries {
			if extension := strings.ToLower(filepath.Ext(entry.Name())); extension == ".yaml" || extension == ".yml" {
				path := filepath.Join(dir, entry.Name())
				files[path] = hashFile(path)
			}
		}
	}
	return files
}

// hashFile gives an error's text in place of a hash. Loading will report it.
func hashFile(path string) string {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return "no regular file" // opening a pipe would block
	}
	file, err := os.Open(path)
	if err != nil {
		return err.Error()
	}
	defer file.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, io.LimitReader(file, hashedBytes)); err != nil {
		return err.Error()
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}
