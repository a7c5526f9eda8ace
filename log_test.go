package shardd_test

import (
	"log/slog"
	"path/filepath"
	"testing"

	"github.com/shardd/shardd"
)

// stuckWriter takes nothing until it is closed.
type stuckWriter <-chan struct{}

func (w stuckWriter) Write(p []byte) (int, error) {
	<-w
	return len(p), nil
}

func TestABlockedHandlerBlocksNoNode(t *testing.T) {
	log := slog.New(slog.NewTextHandler(stuckWriter(t.Context().Done()), &slog.HandlerOptions{Level: slog.LevelDebug}))
	server, err := shardd.Start(shardd.Config{Dir: filepath.Join(t.TempDir(), "data"), Listen: "127.0.0.1:0", Logger: log})
	must(t, err)
	db := dial(t, server)
	must(t, db.Split(t.Context(), []byte("m")))
	must(t, db.Put(t.Context(), []byte("n"), nil))
	must(t, server.Close())
}
