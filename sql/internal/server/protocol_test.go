package server_test

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dolthub/vitess/go/mysql"
	"github.com/stretchr/testify/require"

	"github.com/shardd/shardd/sql/internal/sqltest"
)

// rawClient speaks the protocol packet by packet, to see what drivers keep to themselves.
type rawClient struct {
	t *testing.T
	net.Conn
	greeting []byte
}

func dialRaw(t *testing.T, addr string, collation byte) rawClient {
	conn, err := net.Dial("tcp", addr)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, conn.Close()) })
	require.NoError(t, conn.SetDeadline(time.Now().Add(sqltest.Patience)))
	c := rawClient{t: t, Conn: conn}
	c.greeting = c.read()
	capabilities := binary.LittleEndian.AppendUint32(nil, mysql.CapabilityClientProtocol41|mysql.CapabilityClientSecureConnection)
	c.write(1, slices.Concat(capabilities, make([]byte, 4), []byte{collation}, make([]byte, 23), []byte("root\x00\x00")))
	require.EqualValues(t, mysql.OKPacket, c.read()[0])
	return c
}

func (c rawClient) read() []byte {
	header := make([]byte, 4)
	_, err := io.ReadFull(c, header)
	require.NoError(c.t, err)
	payload := make([]byte, binary.LittleEndian.Uint32(header)&mysql.MaxPacketSize)
	_, err = io.ReadFull(c, payload)
	require.NoError(c.t, err)
	return payload
}

func (c rawClient) write(sequence byte, payload []byte) {
	_, err := c.Write(append(binary.LittleEndian.AppendUint32(nil, uint32(len(payload))|uint32(sequence)<<24), payload...))
	require.NoError(c.t, err)
}

// flagsAfter returns the status in the OK that a command gets.
func (c rawClient) flagsAfter(command byte, text string) uint16 {
	c.write(0, append([]byte{command}, text...))
	ok := c.read()
	require.EqualValues(c.t, mysql.OKPacket, ok[0], "%s: %q", text, ok)
	return binary.LittleEndian.Uint16(ok[3:])
}

// section returns the packets up to an EOF.
func (c rawClient) section() (packets [][]byte) {
	for p := c.read(); p[0] != mysql.EOFPacket; p = c.read() {
		require.NotEqualValues(c.t, mysql.ErrPacket, p[0], "%q", p)
		packets = append(packets, p)
	}
	return packets
}

// row returns the one row that a command gets.
func (c rawClient) row(command byte, body string) string {
	c.write(0, append([]byte{command}, body...))
	c.section()
	return string(c.section()[0])
}

const utf8mb4, latin1 = 255, 8

func TestStatusFlagsTellOfAutocommitAndTransactions(t *testing.T) {
	c := dialRaw(t, newStore(t).frontend(), utf8mb4)
	afterVersion := c.greeting[slices.Index(c.greeting, 0)+1:]
	require.EqualValues(t, mysql.ServerStatusAutocommit, binary.LittleEndian.Uint16(afterVersion[16:]), "the greeting")
	require.EqualValues(t, mysql.ServerStatusAutocommit|mysql.ServerInTransaction, c.flagsAfter(mysql.ComQuery, "BEGIN"))
	require.EqualValues(t, mysql.ServerStatusAutocommit, c.flagsAfter(mysql.ComQuery, "COMMIT"))
	require.Zero(t, c.flagsAfter(mysql.ComQuery, "SET autocommit = 0, @v = 1"))
	require.Zero(t, c.flagsAfter(mysql.ComPing, ""))
	require.EqualValues(t, mysql.ServerInTransaction, c.flagsAfter(mysql.ComQuery, "BEGIN"))
	require.EqualValues(t, mysql.ServerStatusAutocommit, c.flagsAfter(mysql.ComResetConnection, ""))
	require.EqualValues(t, mysql.ServerStatusAutocommit, c.flagsAfter(mysql.ComPing, ""))
	require.Equal(t, "\x011\x011", c.row(mysql.ComQuery, "SELECT @@autocommit, @v IS NULL"))
	require.EqualValues(t, mysql.ServerStatusAutocommit, c.flagsAfter(mysql.ComQuery, "PREPARE s FROM 'SELECT 1'"))
}

func TestTheGreetingsCharacterSetIsHonoured(t *testing.T) {
	addr := newStore(t).frontend()
	other, c := sqltest.Dial(t, addr), dialRaw(t, addr, latin1)
	other.Run("CREATE TABLE t (id INT PRIMARY KEY, s VARCHAR(9), b BLOB)", "INSERT INTO t VALUES (1, 'é😀', '')")
	c.flagsAfter(mysql.ComQuery, "INSERT INTO d.t VALUES (2, '\xe9\x80', '\xe9'), (3, '', _binary'\xff')")
	other.Gives("é€,E9;,FF", "SELECT s, HEX(b) FROM t WHERE id > 1")
	require.Equal(t, "\x02\xe9?", c.row(mysql.ComQuery, "SELECT s FROM d.t WHERE id = 1"))
	c.flagsAfter(mysql.ComQuery, "SET NAMES utf8mb3")
	require.Equal(t, "\x03é?", c.row(mysql.ComQuery, "SELECT s FROM d.t WHERE id = 1"))
	other.Run("SET NAMES utf8mb4 COLLATE utf8mb4_bin")
	other.Gives("0,utf8mb4_bin", "SELECT 'a' = 'A', @@collation_connection")
}

func TestAParametersMicrosecondsKeepTheirZeros(t *testing.T) {
	c := dialRaw(t, newStore(t).frontend(), utf8mb4)
	c.write(0, append([]byte{mysql.ComPrepare}, "SELECT CONCAT(?, ':v2')"...))
	id := c.read()[1:5]
	require.Len(t, c.section(), 1, "the parameters")
	c.section()
	const once, datetime = "\x00\x01\x00\x00\x00", "\x00\x01\x0c\x00"
	require.Equal(t, "2024-01-02 03:04:05.000006:v2", c.row(mysql.ComStmtExecute, string(id)+once+datetime+"\x0b\xe8\x07\x01\x02\x03\x04\x05\x06\x00\x00\x00")[3:])
}

func TestParametersStayValues(t *testing.T) {
	c := newStore(t).connect()
	c.Run("CREATE TABLE t (id INT PRIMARY KEY, s VARCHAR(30), b BLOB)")
	const text = `'); DROP TABLE t; -- \_`
	c.Ask("INSERT INTO t VALUES (?, ?, ?) ON DUPLICATE KEY UPDATE s = ?", 1, text, []byte{0, 0xff}, nil)
	c.Gives(text+",00FF", "SELECT s, HEX(b) FROM t WHERE id = ? AND s = ? LIMIT ?", 1, text, 5)
	c.Run("PREPARE s FROM 'SELECT id + ? FROM t WHERE s = ?'", "SET @n = 1.5, @s = (SELECT s FROM t)")
	c.Gives("2.500000000000000000000000000000", "EXECUTE s USING @n, @s")
	c.Fails(1210, "EXECUTE s USING @n")
	c.Run("DEALLOCATE PREPARE s")
	c.Fails(1243, "EXECUTE s USING @n, @s")
	c.Fails(1146, "SELECT ? FROM u", 1)
}

func TestAnErrorAfterManyRowsKeepsTheConnection(t *testing.T) {
	c := newStore(t).connect()
	c.Run("CREATE TABLE t (id BIGINT PRIMARY KEY, s TEXT)")
	c.Fill("t", 3000, "%d, REPEAT('x', 1000)")
	const overflowsLate = "SELECT s, 9223372036854775807 - 2900 + id FROM t"
	c.Fails(1690, overflowsLate)
	c.Fails(1690, overflowsLate+" WHERE id > ?", 0)
	c.Gives("3000", "SELECT COUNT(*) FROM t")
}

// openCursor runs a query with a cursor. It returns the statement's ID, and the status after its columns.
func (c rawClient) openCursor(query string) (id []byte, flags uint16) {
	const readOnlyCursor = 1
	c.write(0, append([]byte{mysql.ComPrepare}, query...))
	id = c.read()[1:5]
	c.section()
	c.write(0, slices.Concat([]byte{mysql.ComStmtExecute}, id, []byte{readOnlyCursor, 1, 0, 0, 0}))
	_, end := c.untilEnd()
	require.EqualValues(c.t, mysql.EOFPacket, end[0], "%q", end)
	return id, binary.LittleEndian.Uint16(end[3:])
}

// untilEnd counts the packets before an EOF or an error, and returns that.
func (c rawClient) untilEnd() (packets int, end []byte) {
	for end = c.read(); end[0] != mysql.EOFPacket && end[0] != mysql.ErrPacket; end = c.read() {
		packets++
	}
	return packets, end
}

// fetchAll asks for more of a cursor's rows than it has.
func (c rawClient) fetchAll(id []byte) (rows int, end []byte) {
	c.write(0, binary.LittleEndian.AppendUint32(append([]byte{mysql.ComStmtFetch}, id...), 1000))
	return c.untilEnd()
}

func TestACursorsStatementRunsBesideItsConnection(t *testing.T) {
	addr := newStore(t).frontend()
	sqltest.Dial(t, addr).Run("CREATE TABLE t (id INT PRIMARY KEY)", "INSERT INTO t VALUES (1), (2), (3), (4), (5), (6), (7), (8), (9)")
	c := dialRaw(t, addr, utf8mb4)
	const long = "SELECT REPEAT('a', 400000), %s FROM d.t WHERE id <= %d"

	id, _ := c.openCursor(fmt.Sprintf(long, "id", 9))
	c.write(0, append([]byte{mysql.ComStmtClose}, id...))
	require.Equal(t, "\x011", c.row(mysql.ComQuery, "SELECT 1"), "closing a cursor early must not fail the next query")

	c.flagsAfter(mysql.ComQuery, "SET autocommit = 0")
	id, flags := c.openCursor(fmt.Sprintf(long, "id", 4))
	require.NotZero(t, flags&mysql.ServerCursorExists)
	rows, end := c.fetchAll(id)
	require.Equal(t, 4, rows)
	require.EqualValues(t, mysql.ServerInTransaction|mysql.ServerCursorLastRowSent, binary.LittleEndian.Uint16(end[3:]))

	id, _ = c.openCursor(fmt.Sprintf(long, "9223372036854775800 + id", 9))
	_, end = c.fetchAll(id)
	require.EqualValues(t, mysql.ErrPacket, end[0])
	require.EqualValues(t, 1690, binary.LittleEndian.Uint16(end[1:]))
	require.Equal(t, "\x011", c.row(mysql.ComQuery, "SELECT 1"))
}

func TestExecutableCommentsAreForThisVersion(t *testing.T) {
	c := newStore(t).connect()
	c.Gives("3,/*!1 */", "SELECT 1 /*!80000 + 2 */ /*!90000 + 4 */ /*M!100100 + 8 */, '/*!1 */'")
	c.Run("/*!999999\\- enable the sandbox mode */")
}

func TestDeepStatementsAreRefused(t *testing.T) {
	c := newStore(t).connect()
	c.Fails(1436, "SELECT 1"+strings.Repeat("+1", 200_000))
	c.Fails(1436, "SELECT ?"+strings.Repeat("+1", 200_000), 1)
	c.Gives("1001", "SELECT 1"+strings.Repeat("+1", 1000))
}
