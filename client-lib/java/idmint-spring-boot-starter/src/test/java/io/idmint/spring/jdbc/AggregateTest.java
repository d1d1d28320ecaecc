package io.idmint.spring.jdbc;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;

import io.idmint.spring.IdMintId;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.NullSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.data.annotation.CreatedDate;
import org.springframework.data.annotation.Id;
import org.springframework.data.jdbc.core.JdbcAggregateTemplate;
import org.springframework.data.relational.core.mapping.Table;
import org.springframework.data.repository.ListCrudRepository;

@JdbcSlice
class AggregateTest {
    @Table
    static class Basket {
        @Id
        @IdMintId("orders")
        Long id;

        @IdMintId("order_no")
        String number;

        String note;

        @CreatedDate
        Long made;

        List<Item> items = new ArrayList<>();
    }

    record Item(@Id @IdMintId long id, String name) {}

    /** The database gives its key. */
    record Counted(@Id Long id, String note) {}

    interface Baskets extends ListCrudRepository<Basket, Long> {}

    @Autowired
    Baskets baskets;

    @Autowired
    JdbcAggregateTemplate template;

    @ParameterizedTest
    @NullSource
    @ValueSource(longs = {0, -1})
    void twoSavesMakeTwoRowsThatAreAuditedAsNew(Long placeholder) {
        List<Basket> two = List.of(new Basket(), new Basket());
        two.forEach(basket -> basket.id = placeholder);
        baskets.save(two.get(0));
        baskets.saveAll(two.subList(1, 2));
        assertThat(baskets.findAll())
                .allMatch(row -> row.id > 0 && row.number != null && row.made != null)
                .map(row -> row.id)
                .containsExactlyInAnyOrder(two.get(0).id, two.get(1).id);
    }

    @Test
    void anUpdateKeepsEveryIdAndFillsOnlyNewChildren() {
        Basket basket = new Basket();
        basket.items.add(new Item(0, "tea"));
        baskets.save(basket);
        Item tea = basket.items.get(0);
        String number = basket.number;
        basket.items.add(new Item(0, "milk"));
        baskets.save(basket);
        Basket stored = baskets.findById(basket.id).orElseThrow();
        assertThat(stored.number).isEqualTo(number);
        assertThat(stored.items).isEqualTo(basket.items).startsWith(tea).allMatch(item -> item.id() > 0);

        basket.number = null;
        assertThat(baskets.save(basket).number).isNull();
    }

    @Test
    void anInsertKeepsAnAssignedKeyAndFillsTheOtherColumn() {
        Basket imported = new Basket();
        imported.id = 42L;
        template.insert(imported);
        assertThat(baskets.findById(42L).orElseThrow().number).isNotNull().isEqualTo(imported.number);
    }

    @Test
    void aDeletedRowStaysDeletedAsWithAKeyFromTheDatabase() {
        List<Boolean> refused = new ArrayList<>();
        for (Object made : List.of(new Counted(null, "made"), new Basket())) {
            Object saved = template.save(made);
            template.delete(saved);
            refused.add(catchThrowable(() -> template.save(saved)) != null);
            assertThat(template.count(made.getClass())).isZero();
        }
        assertThat(refused.get(1)).isEqualTo(refused.get(0));
    }
}
