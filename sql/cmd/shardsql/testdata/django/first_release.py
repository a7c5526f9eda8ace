"""Makes the first schema, and gives it rows for the next migration to carry over."""
import django
from django.core.management import call_command

django.setup()
call_command("makemigrations", "shop", interactive=False)
call_command("migrate")

from shop.models import Customer, Product, Purchase, Tag

old = Product.objects.create(title="Old spade", price="9.50", stock=3)
old.tags.add(Tag.objects.create(name="tools"))
Purchase.objects.create(customer=Customer.objects.create(name="Early", email="early@example.com", note=None), product=old)
