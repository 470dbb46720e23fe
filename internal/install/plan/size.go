package plan

import (
	"encoding/json"
	"fmt"

	"github.com/kubepkg/kubepkg/internal/hint"
)

// maxStored is what etcd takes for one object by default, less some room for the metadata and the status.
const maxStored = 3<<19 - 16<<10

// checkSize refuses a target whose revision, which holds both its Package and its source, could not be stored.
func (c *Change) checkSize() {
	if c.Target == nil || c.UpToDate {
		return
	}
	pkg, _ := json.Marshal(c.Target.Package.Spec) // All of this was read from JSON.
	source, _ := json.Marshal(c.Target.Source.Spec)
	if size := len(pkg) + len(source); size > maxStored {
		c.fail(hint.With(fmt.Errorf("its values, patches and source take %d KiB, and the cluster stores at most %d KiB in one object", size>>10, maxStored>>10),
			"move some values into ConfigMaps or Secrets, and name those in valuesFrom"))
	}
}
