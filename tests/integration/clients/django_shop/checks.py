"""Django's own test runner runs these."""

import idmint
from django.test import TestCase
from shop.models import Invoice, Line, Order, User, Voucher

SNOWFLAKES_ARE_ABOVE = 2**60


class WithTheFake(TestCase):
    def test_every_default_needs_no_daemon(self):
        idmint.use_fake_defaults()
        order, voucher, invoice = (model.objects.create() for model in (Order, Voucher, Invoice))
        assert SNOWFLAKES_ARE_ABOVE < order.id < int(voucher.code) < invoice.id < int(invoice.number)
        assert voucher.id.version == 7


class WithADaemon(TestCase):
    def test_a_default(self):
        order = Order(item="tea")
        id = order.id
        with self.assertNumQueries(1):
            order.save()
        order.save()
        lines = Line.objects.bulk_create(Line(order=order, amount=amount) for amount in range(100))
        assert list(Line.objects.order_by("id")) == lines and SNOWFLAKES_ARE_ABOVE < id < lines[0].id
        assert Order.objects.get().id == id

        Voucher.objects.create()
        assert (Voucher.objects.get().id.version, Voucher.objects.get().code) == (7, "1")
        assert Voucher().code == "2"

    def test_a_field_that_is_filled_as_it_is_saved(self):
        invoice = Invoice()
        assert (invoice.id, invoice.number) == (None, "")
        self.client.force_login(User.objects.create_superuser("admin"))
        assert self.client.get("/admin/shop/invoice/add/").status_code == 200
        with self.assertNumQueries(1):
            invoice.save()
        invoice.save()
        Invoice.objects.bulk_create([Invoice(), Invoice()])
        assert self.client.post("/admin/shop/invoice/add/").status_code == 302
        rows = Invoice.objects.filter(id__gt=SNOWFLAKES_ARE_ABOVE).order_by("id")
        assert [row.number for row in rows] == ["1", "2", "3", "4"]

    def test_the_admin_with_inline_forms(self):
        self.client.force_login(User.objects.create_superuser("admin"))

        def submit(page, **typed):
            """Sends back what the page's forms hold, hidden fields included."""
            context = self.client.get(page).context
            lines = context["inline_admin_formsets"][0].formset
            fields = [field for form in (context["adminform"].form, lines.management_form, *lines) for field in form]
            shown = {field.html_name: field.value() for field in fields if field.value() is not None}
            assert self.client.post(page, shown | typed).status_code == 302

        submit("/admin/shop/order/add/", **{"item": "tea", "line_set-0-amount": 1})
        id = Order.objects.get().id
        submit(f"/admin/shop/order/{id}/change/", **{"item": "milk", "line_set-1-amount": 2})
        assert Order.objects.values_list().get() == (id, "milk") and id > SNOWFLAKES_ARE_ABOVE
        assert list(Line.objects.order_by("id").values_list("order", "amount")) == [(id, 1), (id, 2)]
