"""Alembic compares SQLAlchemy's models with the database, and makes the changes that it finds."""
import datetime as dt
import os
import unittest
from decimal import Decimal

import sqlalchemy as sa
from alembic.autogenerate import compare_metadata, produce_migrations
from alembic.migration import MigrationContext
from alembic.operations import Operations
from sqlalchemy import orm
from sqlalchemy.dialects import mysql

ENGINE = sa.create_engine("mysql+mysqldb://{DB_USER}:{DB_PASSWORD}@{DB_HOST}:{DB_PORT}/{DB_NAME}?charset=utf8mb4".format(**os.environ), future=True)


def models(second):
    Base = orm.declarative_base()

    class Author(Base):
        __tablename__ = "author"
        __table_args__ = {"comment": "Who writes" if second else None, "mysql_engine": "InnoDB", "mysql_charset": "utf8mb4"}
        id = sa.Column(sa.Integer, primary_key=True)
        name = sa.Column(sa.String(120 if second else 60), nullable=not second, unique=True, comment="It's in full")
        alive = sa.Column(sa.Boolean, nullable=False, server_default="1")
        joined = sa.Column(sa.DateTime, server_default=sa.text("CURRENT_TIMESTAMP"))
        changed = sa.Column(sa.TIMESTAMP, nullable=False, server_default=sa.text("CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP"))
        books = orm.relationship("Book", cascade="all, delete", passive_deletes=True, order_by="Book.price")
        if not second:
            fax = sa.Column(sa.String(20), index=True)

    class Book(Base):
        __tablename__ = "book"
        __table_args__ = (sa.CheckConstraint("price >= 0", name="priced"), sa.Index("by_blurb", "blurb", mysql_length=20)) + (
            (sa.UniqueConstraint("author_id", "title", name="once"), sa.Index("by_due", "due")) if second else ()
        )
        id = sa.Column(mysql.BIGINT(unsigned=True), primary_key=True)
        author_id = sa.Column(sa.ForeignKey("author.id", ondelete="CASCADE" if second else None, name="written_by"), nullable=False, index=True)
        title = sa.Column(sa.Unicode(100), nullable=False, server_default="untitled")
        price = sa.Column(sa.Numeric(10 if second else 6, 2))
        doubled = sa.Column(sa.Numeric(12, 2), sa.Computed("price * 2"))
        form = sa.Column(sa.Enum("paper", "audio"))
        blurb = sa.Column(sa.Text)
        cover = sa.Column(sa.LargeBinary)
        rating = sa.Column(sa.Float)
        printed = sa.Column(mysql.DATETIME(fsp=6))
        if second:
            facts = sa.Column(sa.JSON)
            due = sa.Column(sa.Date)

    return Base.metadata, Author, Book


def changes(metadata, apply=False):
    with ENGINE.begin() as connection:
        context = MigrationContext.configure(connection, opts={"compare_type": True, "compare_server_default": True})
        found = compare_metadata(context, metadata)
        for step in produce_migrations(context, metadata).upgrade_ops.ops if apply else []:
            for operation in getattr(step, "ops", [step]):
                Operations(context).invoke(operation)
        return found


class Releases(unittest.TestCase):
    def test_two_releases(self):
        metadata, Author, Book = models(second=False)
        self.assertTrue(changes(metadata, apply=True))
        self.assertEqual(changes(metadata), [])
        printed = dt.datetime(2020, 1, 2, 3, 4, 5, 6)
        with orm.Session(ENGINE) as session, session.begin():
            session.add(Author(name="Ünal", books=[Book(price=Decimal("4.50"), form="audio", printed=printed, cover=b"\0\xff"), Book(title="More", price=7)]))

        metadata, Author, Book = models(second=True)
        self.assertTrue(changes(metadata, apply=True))
        self.assertEqual(changes(metadata), [])
        with orm.Session(ENGINE) as session, session.begin():
            author = session.query(Author).options(orm.joinedload(Author.books)).filter(Author.name.ilike("un%")).limit(1).one()
            book = author.books[0]
            self.assertEqual((author.alive, book.title, book.doubled, book.form, book.printed, book.cover), (True, "untitled", 9, "audio", printed, b"\0\xff"))
            book.facts = {"pages": 120}
            self.assertEqual(session.query(Book).filter(Book.facts["pages"].as_integer() > 100).with_for_update().one(), book)
            insert = mysql.insert(Book).values(author_id=author.id, title="More", price=3)
            session.execute(insert.on_duplicate_key_update(price=Book.price + insert.inserted.price))
            self.assertEqual(session.query(Author.name, sa.func.sum(Book.price)).join(Book).group_by(Author.id).all(), [("Ünal", Decimal("14.50"))])
            session.execute(sa.delete(Author))
            self.assertEqual(session.query(Book).count(), 0)
