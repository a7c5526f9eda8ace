import datetime as dt
import io
import unittest
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import django

django.setup()

from django.contrib.auth.models import User
from django.core.management import call_command
from django.db import DatabaseError, IntegrityError, connection, transaction
from django.db.models import Avg, Case, Count, DateTimeField, Exists, ExpressionWrapper, F, Max, OuterRef, Q, StdDev, Subquery, Sum, Value, When, Window
from django.db.models import functions as fn
from django.test import Client

from shop.models import Customer, Product, Purchase, Tag

NOON = dt.datetime(2021, 3, 4, 12, 30, 15, 250, dt.timezone.utc)


def manage(*args):
    out = io.StringIO()
    call_command(*args, stdout=out)
    return out.getvalue()


def flat(query, field):
    return list(query.values_list(field, flat=True))


def elsewhere(f):
    """Runs a function on a connection of its own."""

    def run():
        try:
            return f()
        finally:
            connection.close()

    return ThreadPoolExecutor(1).submit(run)


class Migrations(unittest.TestCase):
    def test_a_second_run_finds_nothing(self):
        self.assertIn("No changes detected", manage("makemigrations", "--check"))
        self.assertIn("No migrations to apply", manage("migrate"))
        self.assertIn("no issues", manage("check", "--database", "default"))

    def test_rows_are_carried_over(self):
        old = Purchase.objects.get(product__tags__name="tools")
        self.assertEqual((old.product.title, old.product.price, old.customer.note, old.customer.profile), ("Old spade", Decimal("9.50"), "", {}))

    def test_introspection(self):
        models = manage("inspectdb", "shop_purchase", "shop_customer")
        for text in ("id = models.BigAutoField(primary_key=True)", "models.PositiveSmallIntegerField()", "models.JSONField()",
                     "unique_together = (('customer', 'product', 'placed'),)", "models.ForeignKey('ShopProduct'"):
            self.assertIn(text, models)
        with connection.cursor() as cursor:
            found = connection.introspection.get_constraints(cursor, "shop_product")
        self.assertEqual((found["price_not_negative"]["columns"], found["dearest_first"]["orders"]), (["price"], ["DESC", "ASC"]))


class Queries(unittest.TestCase):
    """Each test is a transaction that is rolled back."""

    def setUp(self):
        block = transaction.atomic()
        block.__enter__()
        self.addCleanup(block.__exit__, None, None, None)
        self.addCleanup(transaction.set_rollback, True)
        self.ann = Customer.objects.create(name="Änne 🌱", email="ann@example.com", born=dt.date(1990, 1, 31), profile={"size": 3, "likes": ["tea"], "home": {"town": "Ely"}})
        self.bob = Customer.objects.create(name="Bob_50%", email="bob@example.com", referrer=self.ann)
        Product.objects.bulk_create(Product(title=f"Pot {n}", price=n * 10, stock=n, picture=bytes([0, 255, n])) for n in (1, 2, 3))
        self.pots = Product.objects.filter(title__startswith="Pot").order_by("price")
        for n, pot in enumerate(self.pots):
            Purchase.objects.create(customer=self.ann, product=pot, quantity=n + 1, placed=NOON + dt.timedelta(days=20 * n), delivery=dt.timedelta(hours=36), slot=dt.time(9, 15))
        self.bought = self.ann.purchase_set.order_by("placed")

    def test_values_come_back(self):
        first = self.bought.select_related().first()
        self.assertEqual((first.placed, first.delivery, first.slot, first.customer.token), (NOON, dt.timedelta(hours=36), dt.time(9, 15), self.ann.token))
        self.assertEqual((bytes(first.product.picture), first.customer.name), (b"\0\xff\1", "Änne 🌱"))

    def test_lookups(self):
        for lookup, want in [
            (Q(name__icontains="ANNE"), self.ann), (Q(name__contains="_50%"), self.bob), (Q(name__iregex=r"^b.b_\d+"), self.bob), (Q(name__regex=r"^Bob"), self.bob),
            (Q(born__year=1990, born__week_day=4, born__iso_year=1990, born__week=5, born__quarter=1), self.ann), (Q(referrer__name__endswith="🌱"), self.bob),
            (Q(purchase__placed__date=NOON.date(), purchase__placed__hour=12, purchase__placed__time=NOON.time()), self.ann),
            (Q(profile__size__gt=2), self.ann), (Q(profile__home__town="Ely"), self.ann), (Q(profile__contains={"likes": ["tea"]}), self.ann),
            (Q(profile__has_key="home"), self.ann), (Q(profile__likes__0__icontains="TE"), self.ann), (Q(profile__size__in=[3, 4]), self.ann),
        ]:
            with self.subTest(lookup):
                self.assertEqual(Customer.objects.get(lookup), want)

    def test_aggregates(self):
        totals = self.bought.aggregate(sum=Sum(F("quantity") * F("product__price")), mean=Avg("quantity"), last=Max("placed"), many=Count("id", filter=Q(quantity__gt=1)), spread=StdDev("quantity", sample=True))
        self.assertEqual(totals, {"sum": 140, "mean": 2, "last": NOON + dt.timedelta(days=40), "many": 2, "spread": 1})
        self.assertEqual(list(Customer.objects.annotate(n=Count("purchase")).filter(n__gt=1)), [self.ann])
        months = self.bought.annotate(month=fn.TruncMonth("placed")).values("month").annotate(n=Count("id")).order_by("month")
        self.assertEqual([(m["month"].month, m["n"]) for m in months], [(3, 2), (4, 1)])
        self.assertEqual([d.day for d in self.bought.datetimes("placed", "week")], [1, 22, 12])

    def test_subqueries_windows_and_unions(self):
        own = Purchase.objects.filter(customer=OuterRef("pk"))
        self.assertEqual(list(Customer.objects.filter(~Exists(own))), [self.bob])
        self.assertEqual(Customer.objects.annotate(last=Subquery(own.order_by("-placed").values("quantity")[:1])).get(pk=self.ann.pk).last, 3)
        self.assertEqual(flat(self.bought.annotate(so_far=Window(Sum("quantity"), order_by=F("placed").asc())), "so_far"), [1, 3, 6])
        self.assertEqual(flat(self.pots.annotate(rank=Window(fn.Rank(), order_by=F("price").desc())), "rank"), [3, 2, 1])
        self.assertEqual(self.pots.filter(stock=1).order_by().union(self.pots.filter(stock__lt=3).order_by()).count(), 2)
        self.assertEqual(Customer.objects.order_by(F("born").asc(nulls_last=True))[0], self.ann)

    def test_expressions(self):
        for expression, want in [
            (ExpressionWrapper(F("placed") + F("delivery"), DateTimeField()), NOON + dt.timedelta(hours=36)),
            (F("placed") - Value(NOON - dt.timedelta(days=1), DateTimeField()), dt.timedelta(days=1)),
            (F("slot") - Value(dt.time(9)), dt.timedelta(minutes=15)),
            (fn.Concat(fn.Upper("product__title"), Value("!")), "POT 1!"), (fn.Length("customer__name"), 6), (fn.LPad(fn.Substr("product__title", 5), 3, Value("0")), "001"),
            (fn.Cast("product__price", django.db.models.IntegerField()), 10), (fn.Coalesce("customer__referrer", 0, output_field=django.db.models.IntegerField()), 0),
            (Case(When(quantity=1, then=Value("one")), default=Value("more")), "one"), (fn.Greatest("quantity", 7, output_field=django.db.models.IntegerField()), 7),
            (fn.TruncQuarter("placed"), dt.datetime(2021, 1, 1, tzinfo=dt.timezone.utc)), (fn.TruncMinute("slot"), dt.time(9, 15)),
            (fn.JSONObject(n="quantity"), {"n": 1}), (F("quantity").bitor(6), 7),
        ]:
            with self.subTest(expression):
                self.assertEqual(self.bought.annotate(x=expression).first().x, want)

    def test_writes(self):
        self.assertEqual(self.pots.update(stock=F("stock") + 1), 3)
        pots = list(self.pots)
        for pot in pots:
            pot.weight = pot.stock / 2
        Product.objects.bulk_update(pots, ["weight"])
        self.assertEqual(flat(self.pots, "weight"), [1, 1.5, 2])
        Tag.objects.bulk_create([Tag(name="tools"), Tag(name="clay")], ignore_conflicts=True)
        pots[0].tags.set(Tag.objects.all())
        self.assertEqual([p.tags.count() for p in self.pots.prefetch_related("tags")], [2, 0, 0])
        self.assertFalse(Customer.objects.update_or_create(email="BOB@example.com", defaults={"name": "Rob"})[1])
        self.assertEqual(Purchase.objects.filter(product__price__gt=25).delete()[0], 1)
        self.assertEqual(self.ann.delete()[0], 3)
        self.assertEqual(Customer.objects.get(name="Rob").referrer, None)

    def test_constraints(self):
        for write in (lambda: Customer.objects.create(email="ann@example.com"), lambda: self.pots.update(price=-1), lambda: self.bought.update(product_id=10**9)):
            with self.assertRaises(IntegrityError), transaction.atomic():
                write()
        self.assertEqual(self.bought.count(), 3)

    def test_admin(self):
        User.objects.create_superuser("keeper", password="secret")
        browser = Client()

        def shows(want, path, form=None):
            page = browser.post("/admin/" + path, form, follow=True) if form else browser.get("/admin/" + path)
            self.assertIn(want, page.content.decode())

        shows("Site administration", "login/?next=/admin/", {"username": "keeper", "password": "secret"})
        tag = Tag.objects.get(name="tools").pk
        shows("was added", "shop/product/add/", {"title": "Rake", "price": "7.25", "stock": 1, "weight": 2, "on_sale": "on", "tags": [tag]})
        shows("2 products", f"shop/product/?q=tool&on_sale__exact=1&tags__id__exact={tag}&o=-2")
        shows("April 2021", "shop/purchase/?placed__year=2021")
        shows("keeper", "auth/user/?q=keep")
        rake = f"shop/product/{Product.objects.get(title='Rake').pk}/"
        shows("was changed", rake + "change/", {"title": "Hoe", "price": "8", "stock": 1, "weight": 2})
        shows("Changed Title", rake + "history/")
        shows("was deleted", rake + "delete/", {"post": "yes"})


class Locks(unittest.TestCase):
    def setUp(self):
        self.first, self.second = (Product.objects.create(title="Scarce", price=1) for _ in range(2))
        self.scarce = Product.objects.filter(title="Scarce").order_by("pk")
        self.addCleanup(self.scarce.delete)

    def test_no_update_is_lost(self):
        def restock():
            for _ in range(5):
                with transaction.atomic():
                    product = Product.objects.select_for_update().get(pk=self.first.pk)
                    product.stock += 1
                    product.save()

        for worker in [elsewhere(restock) for _ in range(4)]:
            worker.result()
        self.assertEqual(self.scarce[0].stock, 20)

    def test_nowait_and_skip_locked(self):
        both = Product.objects.filter(pk__in=[self.first.pk, self.second.pk])
        with transaction.atomic():
            Product.objects.select_for_update(of=["self"]).get(pk=self.first.pk)
            self.assertEqual(elsewhere(transaction.atomic(lambda: list(both.select_for_update(skip_locked=True)))).result(), [self.second])
            with self.assertRaisesRegex(DatabaseError, "3572"):
                elsewhere(transaction.atomic(lambda: list(both.select_for_update(nowait=True)))).result()
