from django.contrib import admin
from django.urls import path

from shop.models import Customer, Product, Purchase

admin.site.register(Customer)
admin.site.register(Product, list_display=["title", "price"], search_fields=["title", "tags__name"], list_filter=["on_sale", "tags"])
admin.site.register(Purchase, list_display=["customer", "product"], date_hierarchy="placed")
urlpatterns = [path("admin/", admin.site.urls)]
