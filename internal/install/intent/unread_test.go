package intent_test

import (
	"testing"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	. "github.com/kubepkg/kubepkg/internal/install/state/statetest"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

func TestPackagesThatTheUserCannotRead(t *testing.T) {
	db := func() *History { return Installed(db1, Dependency, Constraint("^1")) }
	shop := Installed(shop1)
	runRequests(t, []requestCase{
		{"one that is needed is left out", cluster(db().Unread(), shop), install("shop"), lines("apply shop 1.0.0 after=db")},
		{"one that must move stays in, to be refused", cluster(db().Unread(), shop), upgrade("shop"), lines("apply db 2.0.0 constraint=~2.0 +dependency", "apply shop 2.0.0 after=db")},
		{"so does one that has failed", cluster(db().Try(db1, api.PhaseFailed).Unread(), shop), install("shop"), lines("apply db 1.0.0 constraint=^1 +dependency", "apply shop 1.0.0 after=db")},
		{"and one that is all that was asked for", cluster(Installed(blog1).Unread()), install("blog"), lines("apply blog 1.0.0")},
		{"an upgrade of all leaves it", cluster(db().Unread(), Installed(blog1)), intent.Request{UpgradeAll: resolve.Newest}, lines("apply blog 2.0.0")},
		{"it is not removed as an orphan", cluster(db().Unread(), shop), intent.Request{Remove: []string{"shop"}, Autoremove: true}, lines("remove shop")},
		{"nor is what it needs", cluster(db(), Installed(shop1, Dependency).Unread(), Installed(blog1)), intent.Request{Remove: []string{"blog"}, Autoremove: true}, lines("remove blog")},
		{"its removal is not finished", cluster(db().Edit(Deleted).Unread(), Installed(blog1)), intent.Request{Remove: []string{"blog"}}, lines("remove blog")},
	})
}
