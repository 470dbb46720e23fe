package app

import (
	"fmt"
	"os"
	"strings"

	"github.com/kubepkg/kubepkg/internal/api/yamlfile"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/repo/trust"
)

// ReadPublicKeys reads one key from each file.
func ReadPublicKeys(files []string) ([]trust.PublicKey, error) {
	return readKeys(files, trust.ParsePublicKey)
}

// ReadPrivateKeys reads one key from each file, and from each of the named environment variables.
func ReadPrivateKeys(files, variables []string) ([]trust.PrivateKey, error) {
	keys, err := readKeys(files, trust.ParsePrivateKey)
	if err != nil {
		return nil, err
	}
	for _, variable := range variables {
		if strings.ContainsAny(variable, " \n") {
			return nil, Usagef("give the name of the variable that holds the key, not its content")
		}
		text := os.Getenv(variable)
		if text == "" {
			return nil, hint.With(fmt.Errorf("the variable %s is empty or not set", variable), "put the content of the .key file in it")
		}
		key, err := trust.ParsePrivateKey([]byte(text))
		if err != nil {
			return nil, fmt.Errorf("the variable %s: %w", variable, err)
		}
		keys = append(keys, key)
	}
	return keys, nil
}

func readKeys[K any](files []string, parse func([]byte) (K, error)) ([]K, error) {
	var keys []K
	for _, file := range files {
		if strings.Contains(file, "-----BEGIN") {
			return nil, Usagef("give the name of a key's file, not its content")
		}
		text, err := yamlfile.Read(file)
		if err != nil {
			return nil, fmt.Errorf("read the key: %w", err)
		}
		key, err := parse(yamlfile.Text(text))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
		keys = append(keys, key)
	}
	return keys, nil
}
