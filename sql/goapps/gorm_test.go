package goapps

import (
	"context"
	"errors"
	"regexp"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gorm.io/driver/mysql"
	"gorm.io/gorm"
	"gorm.io/gorm/clause"
	"gorm.io/gorm/logger"
)

// OldMember is Member as an earlier release had it.
type OldMember struct {
	gorm.Model
	Name  string  `gorm:"size:20"`
	Email *string `gorm:"size:120;unique"`
	Age   int16
}

func (OldMember) TableName() string { return "members" }

type Member struct {
	gorm.Model
	Name     string  `gorm:"size:80;not null;index:by_name,sort:desc;comment:in full"`
	Email    *string `gorm:"size:120;unique"`
	Age      int32   `gorm:"check:age >= 0;default:18"`
	Active   bool    `gorm:"default:true"`
	Role     string  `gorm:"type:enum('reader','keeper');default:'reader'"`
	Fines    float64 `gorm:"type:decimal(8,2);default:0.00"`
	Score    float32
	Photo    []byte
	Note     string
	Likes    []string  `gorm:"type:json;serializer:json"`
	Seen     time.Time `gorm:"default:CURRENT_TIMESTAMP(3)"`
	BranchID *uint
	Branch   *Branch
	Loans    []Loan `gorm:"constraint:OnDelete:CASCADE"`
	Clubs    []Club `gorm:"many2many:memberships"`
}

type Branch struct {
	ID   uint
	Town string `gorm:"size:40;uniqueIndex"`
}

type Club struct {
	Code string `gorm:"primaryKey;size:8"`
}

type Loan struct {
	ID       uint64
	MemberID uint   `gorm:"uniqueIndex:once"`
	Title    string `gorm:"size:100;uniqueIndex:once"`
	Days     uint8
}

// changeLog is a logger that keeps the statements which change a schema.
type changeLog struct {
	logger.Interface
	statements []string
}

var schemaChange = regexp.MustCompile(`^(CREATE|ALTER|DROP) `)

func (l *changeLog) Trace(_ context.Context, _ time.Time, statement func() (string, int64), _ error) {
	if text, _ := statement(); schemaChange.MatchString(text) {
		l.statements = append(l.statements, text)
	}
}

func autoMigrate(t *testing.T, db *gorm.DB, models ...any) (changes []string) {
	log := &changeLog{Interface: logger.Discard}
	require.NoError(t, db.Session(&gorm.Session{Logger: log}).AutoMigrate(models...), log.statements)
	return log.statements
}

func TestGORM(t *testing.T) {
	db, err := gorm.Open(mysql.Open(dsn(t)), &gorm.Config{TranslateError: true, Logger: logger.Discard})
	require.NoError(t, err)
	require.NotEmpty(t, autoMigrate(t, db, &OldMember{}))
	require.Empty(t, autoMigrate(t, db, &OldMember{}))
	require.NoError(t, db.Create(&OldMember{Name: "Early", Age: 70}).Error)
	require.NotEmpty(t, autoMigrate(t, db, &Branch{}, &Member{}, &Loan{}))
	require.Empty(t, autoMigrate(t, db, &Branch{}, &Member{}, &Loan{}))

	members := []Member{
		{
			Name: "Zoë 📚", Email: new("zoe@example.com"), Fines: 1.25, Score: 0.5, Photo: []byte{0, 255}, Likes: []string{"maps"}, Branch: &Branch{Town: "Ely"},
			Loans: []Loan{{Title: "Atlas", Days: 7}, {Title: "Birds", Days: 14}}, Clubs: []Club{{"chess"}, {"verse"}},
		},
		{Name: "Yuri", Age: 40, Clubs: []Club{{"chess"}}},
	}
	require.NoError(t, db.Create(&members).Error)
	t.Run("queries", func(t *testing.T) { checkQueries(t, db, members[0].ID) })
	t.Run("writes", func(t *testing.T) { checkWrites(t, db, members[0]) })
	t.Run("locks", func(t *testing.T) { checkLocks(t, db, members[1].ID) })
	t.Run("migrator", func(t *testing.T) { checkMigrator(t, db.Migrator()) })
}

func checkQueries(t *testing.T, db *gorm.DB, id uint) {
	var m Member
	require.NoError(t, db.Joins("Branch").Preload("Loans").Preload("Clubs").First(&m, "name LIKE ?", "zoe%").Error)
	assert.Equal(t, []any{id, "Zoë 📚", int32(18), true, "reader", 1.25, float32(0.5), []byte{0, 255}, []string{"maps"}, "Ely", 2, 2},
		[]any{m.ID, m.Name, m.Age, m.Active, m.Role, m.Fines, m.Score, m.Photo, m.Likes, m.Branch.Town, len(m.Loans), len(m.Clubs)})

	var days []int
	require.NoError(t, db.Model(&Loan{}).Group("member_id").Having("COUNT(*) > ?", 1).Pluck("SUM(days)", &days).Error)
	assert.Equal(t, []int{21}, days)
	var names []string
	require.NoError(t, db.Model(&Member{}).Where("age > (?)", db.Model(&Member{}).Select("MIN(age)")).Order("age").Limit(5).Offset(1).Pluck("name", &names).Error)
	assert.Equal(t, []string{"Early"}, names)
}

func checkWrites(t *testing.T, db *gorm.DB, m Member) {
	assert.ErrorIs(t, db.Create(&Member{Name: "Twin", Email: m.Email}).Error, gorm.ErrDuplicatedKey)
	assert.ErrorIs(t, db.Create(&Loan{MemberID: 1 << 30}).Error, gorm.ErrForeignKeyViolated)
	assert.ErrorContains(t, db.Model(&Member{}).Where("id = ?", m.ID).Update("age", -1).Error, "3819")

	loan := Loan{MemberID: m.ID, Title: "Atlas", Days: 28}
	require.NoError(t, db.Clauses(clause.OnConflict{DoUpdates: clause.AssignmentColumns([]string{"days"})}).Create(&loan).Error)
	undone := errors.New("undone")
	require.NoError(t, db.Transaction(func(tx *gorm.DB) error {
		assert.ErrorIs(t, tx.Transaction(func(tx *gorm.DB) error { return errors.Join(tx.Where("days > 0").Delete(&Loan{}).Error, undone) }), undone)
		return tx.Model(&Loan{}).Where("title = ?", "Atlas").Update("days", gorm.Expr("days + ?", 2)).Error
	}))
	require.NoError(t, db.First(&loan, m.Loans[0].ID).Error)
	assert.EqualValues(t, 30, loan.Days)

	require.NoError(t, db.Model(&m).Association("Clubs").Clear())
	require.NoError(t, db.Delete(&m).Error)
	assert.ErrorIs(t, db.First(&Member{}, m.ID).Error, gorm.ErrRecordNotFound)
	require.NoError(t, db.Unscoped().Delete(&m).Error)
	assert.ErrorIs(t, db.First(&Loan{}).Error, gorm.ErrRecordNotFound)
}

func checkLocks(t *testing.T, db *gorm.DB, id uint) {
	birthday := func(tx *gorm.DB) error {
		var m Member
		if err := tx.Clauses(clause.Locking{Strength: clause.LockingStrengthUpdate}).First(&m, id).Error; err != nil {
			return err
		}
		return tx.Model(&m).Update("age", m.Age+1).Error
	}
	var clients sync.WaitGroup
	for range 4 {
		clients.Go(func() {
			for range 5 {
				assert.NoError(t, db.Transaction(birthday))
			}
		})
	}
	clients.Wait()
	var m Member
	require.NoError(t, db.Clauses(clause.Locking{Strength: clause.LockingStrengthShare}).First(&m, id).Error)
	assert.EqualValues(t, 60, m.Age)
}

func checkMigrator(t *testing.T, m gorm.Migrator) {
	require.NoError(t, m.RenameIndex(&Member{}, "by_name", "by_full_name"))
	require.NoError(t, m.RenameColumn(&Member{}, "note", "remark"))
	require.NoError(t, m.DropConstraint(&Member{}, "chk_members_age"))
	require.NoError(t, m.DropConstraint(&Member{}, "Branch"))
	require.NoError(t, m.DropTable(&Branch{}))
	assert.Equal(t, []bool{true, true, false, false},
		[]bool{m.HasIndex(&Member{}, "by_full_name"), m.HasColumn(&Member{}, "remark"), m.HasConstraint(&Member{}, "chk_members_age"), m.HasTable(&Branch{})})
}
