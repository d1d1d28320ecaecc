import os

from django.contrib import admin
from django.http import JsonResponse
from django.urls import path
from shop.models import Invoice, Line, Order


class Lines(admin.TabularInline):
    model = Line


admin.site.register(Order, inlines=[Lines])
admin.site.register(Invoice)


def order(request):
    orders = [Order.objects.create(item="tea"), *Order.objects.bulk_create(Order(item="milk") for _ in range(50))]
    return JsonResponse({"worker": os.getpid(), "ids": [order.id for order in orders]})


urlpatterns = [path("admin/", admin.site.urls), path("order", order)]
