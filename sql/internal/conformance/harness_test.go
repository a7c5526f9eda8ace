package conformance

import (
	"slices"
	"strings"
	"testing"

	sqle "github.com/dolthub/go-mysql-server"
	"github.com/dolthub/go-mysql-server/enginetest"
	"github.com/dolthub/go-mysql-server/enginetest/scriptgen/setup"
	"github.com/dolthub/go-mysql-server/sql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"
	"github.com/stretchr/testify/require"

	"github.com/shardd/shardd"
	"github.com/shardd/shardd/router"
	"github.com/shardd/shardd/sql/internal/backend"
	"github.com/shardd/shardd/sql/internal/session"
	"github.com/shardd/shardd/sql/internal/sqltest"
	"github.com/shardd/shardd/sql/internal/txn"
)

// harness runs the engine's suites through sessions, on a node with a real disk.
type harness struct {
	t       *testing.T
	db      *router.DB
	store   *txn.Store
	session *session.Session
	setup   []setup.SetupScript
	images  map[string][]router.KeyValue // by setup script
}

var _ interface {
	enginetest.ForeignKeyHarness
	enginetest.IndexHarness
	enginetest.KeylessTableHarness
	enginetest.TransactionHarness
} = (*harness)(nil)

func newHarness(t *testing.T) *harness {
	db, err := shardd.Open(t.Context(), t.TempDir())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	h := &harness{t: t, db: db, store: txn.NewStore(db), images: map[string][]router.KeyValue{}}
	h.NewSession()
	return h
}

func (*harness) SupportsForeignKeys() bool         { return true }
func (*harness) SupportsKeylessTables() bool       { return true }
func (*harness) SupportsNativeIndexCreation() bool { return true }

func (h *harness) NewSession() *sql.Context {
	h.session = session.New(enginetest.NewBaseSession(), h.store)
	return h.NewContext()
}

func (h *harness) NewContext() *sql.Context {
	return sql.NewContext(h.t.Context(), sql.WithSession(h.session))
}

func (h *harness) Setup(scripts ...[]setup.SetupScript) {
	h.setup = nil
	for _, s := range scripts {
		h.setup = append(h.setup, s...)
	}
}

// NewEngine checks what the last test left, and replaces it with what the setup makes.
func (h *harness) NewEngine(t *testing.T) (enginetest.QueryEngine, error) {
	h.checkIndexes()
	if len(h.setup) == 0 {
		h.setup = setup.MydbData
	}
	script := slices.Concat(h.setup...)
	name := strings.Join(script, ";")
	image, known := h.images[name]
	h.session.SessionEnd()
	h.restore(t, image)
	e, ctx := engine{backend.NewEngine()}, h.NewSession()
	if !known {
		for _, query := range script {
			if !starts(query, "create vector index") {
				_, _, _, err := e.Query(ctx.WithQuery(query), query)
				require.NoError(t, err, query)
			}
		}
		for pair, err := range h.db.Scan(t.Context(), nil, nil) {
			require.NoError(t, err)
			image = append(image, pair)
		}
		h.images[name] = image
	}
	h.NewSession()
	return e, nil
}

// checkIndexes panics, so that no list of excused cases can hide what it finds.
func (h *harness) checkIndexes() {
	if _, err := sqltest.CheckIndexes(h.t.Context(), h.db); err != nil {
		panic(err)
	}
}

// restore makes image all of the node's keys. That is much quicker than a setup script.
func (h *harness) restore(t *testing.T, image []router.KeyValue) {
	require.NoError(t, h.db.Update(t.Context(), func(tx *router.Txn) error {
		for pair, err := range tx.Scan(t.Context(), nil, nil) {
			require.NoError(t, err)
			require.NoError(t, tx.Delete(pair.Key))
		}
		for _, pair := range image {
			require.NoError(t, tx.Put(pair.Key, pair.Value))
		}
		return nil
	}))
	h.store = txn.NewStore(h.db)
}

// engine runs statements as the server does, but gives rows as they are in memory.
type engine struct{ *sqle.Engine }

func (e engine) Query(ctx *sql.Context, query string) (sql.Schema, sql.RowIter, *sql.QueryFlags, error) {
	return e.QueryWithBindings(ctx, query, nil, nil, nil)
}

func (e engine) QueryWithBindings(ctx *sql.Context, query string, _ ast.Statement, bindings map[string]ast.Expr, _ *sql.QueryFlags) (
	schema sql.Schema, _ sql.RowIter, flags *sql.QueryFlags, err error,
) {
	if starts(query, "analyze table") { // setups use it, and it changes only plans
		return nil, sql.RowsToRowIter(), nil, nil
	}
	var rows []sql.Row
	s := ctx.Session.(*session.Session)
	statement, _, _ := s.Parse(ctx, query, false) // the suites expect the engine's own syntax errors
	err = s.Run(ctx, statement, func(tree ast.Statement) (err error) {
		var iter sql.RowIter
		if schema, iter, flags, err = e.Engine.QueryWithBindings(ctx, query, tree, bindings, nil); err == nil {
			rows, err = sql.RowIterToRows(ctx, iter)
		}
		return err
	})
	return schema, sql.RowsToRowIter(rows...), flags, err
}

// starts compares texts without regard to case.
func starts(text, start string) bool { return strings.HasPrefix(strings.ToLower(text), start) }
