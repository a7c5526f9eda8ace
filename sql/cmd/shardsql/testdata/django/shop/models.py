"""A shop in two releases, between which Django makes the migrations."""
import os
import uuid

from django.db import models
from django.utils import timezone

SECOND = os.environ["RELEASE"] == "2"


class Tag(models.Model):
    name = models.SlugField(unique=True)


class Customer(models.Model):
    name = models.CharField(max_length=80 if SECOND else 40, db_index=SECOND)
    email = models.EmailField(unique=True)
    token = models.UUIDField(default=uuid.uuid4)
    born = models.DateField(null=True, blank=True)
    note = models.TextField(null=not SECOND, blank=True, default="")
    if SECOND:
        profile = models.JSONField(default=dict, blank=True)
        referrer = models.ForeignKey("self", models.SET_NULL, null=True, blank=True)
    else:
        fax = models.CharField(max_length=20, db_index=True)


class Product(models.Model):
    title = models.CharField(max_length=100, db_column="title" if SECOND else "label")
    price = models.DecimalField(max_digits=12 if SECOND else 8, decimal_places=2)
    stock = models.PositiveIntegerField(default=0)
    weight = models.FloatField(default=1)
    picture = models.BinaryField(null=True)
    on_sale = models.BooleanField(default=True)
    tags = models.ManyToManyField(Tag, blank=True)

    class Meta:
        db_table = "shop_product" if SECOND else "shop_article"
        constraints = [models.CheckConstraint(check=models.Q(price__gte=0), name="price_not_negative")]
        indexes = [models.Index(fields=["-price", "stock"], name="dearest_first")] if SECOND else []


class Purchase(models.Model):
    customer = models.ForeignKey(Customer, models.CASCADE)
    product = models.ForeignKey(Product, models.PROTECT)
    quantity = models.PositiveSmallIntegerField(default=1)
    placed = models.DateTimeField(default=timezone.now)
    delivery = models.DurationField(null=True, blank=True)
    slot = models.TimeField(null=True, blank=True)

    class Meta:
        unique_together = [("customer", "product", "placed") if SECOND else ("customer", "product")]
