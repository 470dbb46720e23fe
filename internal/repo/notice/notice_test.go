package notice_test

import (
	"testing"

	"github.com/kubepkg/kubepkg/internal/repo/notice"
	"github.com/kubepkg/kubepkg/internal/resolve"
	. "github.com/kubepkg/kubepkg/internal/rig/kubetest"
)

var published = notice.Publication{
	Bulletin: notice.Bulletin{Advisories: []notice.Advisory{
		{ID: "A", Severity: "high", Affected: ">=1.1.0 <1.2.0", Summary: "a"}, {ID: "B", Severity: "low", Affected: ">=2.0.0-0", Summary: "b"},
	}},
	Versions: []resolve.Candidate{
		{Version: "2.0.0", Marks: resolve.Marks{Notes: "two"}}, {Version: "2.0.0-rc.1", Marks: resolve.Marks{Notes: "try it"}}, {Version: "1.3.0"},
		{Version: "1.2.0", Marks: resolve.Marks{Withdrawn: "bad", Notes: "point two"}},
		{Version: "1.1.0", Build: 2}, {Version: "1.1.0", Build: 1, Marks: resolve.Marks{Withdrawn: "bad build"}}, {Version: "1.0.0", Marks: resolve.Marks{Notes: "one"}},
	},
}

func TestEachNoticeHasTheNearestVersionThatIsFree(t *testing.T) {
	for _, c := range []struct {
		version resolve.Candidate
		want    string
	}{
		{resolve.Candidate{Version: "1.0.0"}, ""},
		{resolve.Candidate{Version: "1.1.0", Build: 1}, "withdrawn 1.3.0, A (high) 1.3.0, "},
		{resolve.Candidate{Version: "1.1.5-rc.1"}, "A (high) 1.3.0, "},
		{resolve.Candidate{Version: "2.0.0"}, "B (low) 1.3.0, "},
	} {
		got := ""
		for _, n := range published.About(c.version) {
			got += n.Title() + " " + n.FreeIn + ", "
		}
		Is(t, got, c.want)
	}
}

func TestTheNotesOfAnUpgrade(t *testing.T) {
	Is(t, published.NotesBetween(resolve.Candidate{Version: "1.0.0"}, resolve.Candidate{Version: "2.0.0"}), "[{1.2.0 point two} {2.0.0 two}]")
}
