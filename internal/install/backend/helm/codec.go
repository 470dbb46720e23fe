package helm

import (
	"bytes"
	stdgzip "compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
	helmrelease "helm.sh/helm/v3/pkg/release"
)

// maxRecordSize bounds a record once it is unpacked.
const maxRecordSize = 512 << 20

// compressors are reused because each holds about a megabyte of tables.
var compressors = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}

// encode gives Helm's stored form: JSON, gzipped, in base64. Only a record that does not fit
// otherwise is worth the slowest compression.
func encode(rel *helmrelease.Release) ([]byte, error) {
	usual := compressors.Get().(*gzip.Writer)
	defer compressors.Put(usual)
	encoded, err := pack(usual, rel)
	if err != nil || len(encoded) <= secretCapacity || len(encoded) > secretCapacity*2 {
		return encoded, err
	}
	// This is Helm's own compressor and level, so the record is no larger than Helm's.
	best, err := stdgzip.NewWriterLevel(nil, stdgzip.BestCompression)
	if err != nil {
		return nil, err
	}
	return pack(best, rel)
}

type compressor interface {
	io.WriteCloser
	Reset(io.Writer)
}

func pack(compressor compressor, rel *helmrelease.Release) ([]byte, error) {
	var packed bytes.Buffer
	compressor.Reset(&packed)
	if err := errors.Join(json.NewEncoder(compressor).Encode(rel), compressor.Close()); err != nil {
		return nil, err
	}
	return base64.StdEncoding.AppendEncode(nil, packed.Bytes()), nil
}

// decode keeps numbers as json.Number.
func decode(encoded []byte) (*helmrelease.Release, error) {
	packed, err := base64.StdEncoding.AppendDecode(nil, encoded)
	if err != nil {
		return nil, err
	}
	var plain io.Reader = bytes.NewReader(packed)
	if !bytes.HasPrefix(packed, []byte("{")) {
		if plain, err = gzip.NewReader(plain); err != nil {
			return nil, err
		}
	}
	decoder := json.NewDecoder(io.LimitReader(plain, maxRecordSize))
	decoder.UseNumber()
	rel := &helmrelease.Release{}
	if err := decoder.Decode(rel); err != nil {
		return nil, err
	}
	if rel.Info == nil {
		return nil, errors.New("it has no status")
	}
	return rel, nil
}
