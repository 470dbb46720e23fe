package atomicfile

import (
	"os"
	"path/filepath"
	"testing"
)

func TestOnlyACommittedFileReplacesTheOldOne(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	path := filepath.Join(dir, "file")
	if err := Write(path, []byte("old"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, commit := range []bool{false, true} {
		file, err := Create(path, 0o600)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := file.WriteString("new"); err != nil {
			t.Fatal(err)
		}
		want := "old"
		if commit {
			if want, err = "new", file.Commit(); err != nil {
				t.Fatal(err)
			}
		}
		file.Discard()
		got, _ := os.ReadFile(path)
		if entries, _ := os.ReadDir(dir); string(got) != want || len(entries) != 1 {
			t.Errorf("commit %v: the file holds %q, and the directory %v", commit, got, entries)
		}
	}
	if err := Write(dir, nil, 0o600); err == nil {
		t.Error("a directory was replaced")
	}
}
