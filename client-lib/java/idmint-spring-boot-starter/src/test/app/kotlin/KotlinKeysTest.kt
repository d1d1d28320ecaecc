package io.idmint.spring.jpa

import io.idmint.spring.IdMintId
import jakarta.persistence.CascadeType
import jakarta.persistence.Entity
import jakarta.persistence.GeneratedValue
import jakarta.persistence.Id
import jakarta.persistence.OneToMany
import jakarta.validation.constraints.NotBlank
import java.util.UUID
import java.util.function.Supplier
import org.assertj.core.api.Assertions.assertThat
import org.assertj.core.api.Assertions.assertThatThrownBy
import org.junit.jupiter.api.Test

// A constructor with a parameter that has no default is the usual kind. Hibernate then gets the one
// that the JPA plugin
// adds, which sets no default value.

@Entity class KtMintedPrimitive(val item: String, @Id @IdMintId val id: Long = 0) : Row()

@Entity class KtGeneratedPrimitive(val item: String, @Id @GeneratedValue val id: Long = 0) : Row()

@Entity class KtMintedNull(val item: String, @Id @IdMintId var id: Long? = null) : Row()

@Entity class KtGeneratedNull(val item: String, @Id @GeneratedValue var id: Long? = null) : Row()

@Entity class KtMintedZero(@Id @IdMintId var id: Long? = 0L) : Row()

@Entity class KtGeneratedZero(@Id @GeneratedValue var id: Long? = 0L) : Row()

@Entity class KtHiddenZero(val item: String, @Id @IdMintId val id: Long? = 0L) : Row()

@Entity class KtHiddenMinusOne(val item: String, @Id @IdMintId val id: Long = -1) : Row()

@Entity class KtHiddenEmpty(val item: String, @Id @IdMintId val id: String = "") : Row()

@Entity
data class KtHiddenNil(val item: String, @Id @IdMintId("uuid7") val id: UUID = UUID(0, 0)) : Row()

@Entity
class KtInvoice(
    @OneToMany(cascade = [CascadeType.ALL]) val lines: MutableSet<KtHiddenNil>,
    @field:NotBlank @IdMintId("order_no") var number: String = "",
    @Id @IdMintId val id: Long = -1,
) : Row()

class KotlinKeysTest : SideBySide() {
    override fun pairs() =
        listOf(
            Pair({ KtMintedPrimitive("tea") }, { KtGeneratedPrimitive("tea") }),
            Pair({ KtMintedNull("tea") }, { KtGeneratedNull("tea") }),
            Pair({ KtMintedZero() }, { KtGeneratedZero() }),
        )

    /** With @GeneratedValue, Hibernate refuses these as stale. */
    @Test
    fun aDefaultThatHibernateCannotSeeGetsANewKey() {
        val makers =
            listOf<Supplier<Row>>(
                Supplier { KtHiddenZero("tea") },
                Supplier { KtHiddenMinusOne("tea") },
                Supplier { KtHiddenEmpty("tea") },
                Supplier { KtHiddenNil("tea") },
            )
        for (maker in makers) {
            assertTwoRows(maker) { database.save(it) }
            assertTwoRows(maker) { row -> database.run { it.persist(row) } }
        }
    }

    @Test
    fun aRowWithSuchAKeyIsNotOverwritten() {
        database.execute("INSERT INTO kt_hidden_zero (id, item) VALUES (0, 'tea')")
        assertThatThrownBy { database.save(KtHiddenZero("milk")) }
            .hasMessageContaining("give that row another key")
        database.deleteAll(KtHiddenZero::class.java)
    }

    @Test
    fun aColumnAndChildrenAreFilledByTheSave() {
        val given = KtInvoice(mutableSetOf(KtHiddenNil("tea"), KtHiddenNil("milk")))
        val saved = database.call { entities ->
            Database.save(entities, given).apply { note = "sent $number" }
        }
        assertThat(saved.lines.map { it.id.version() }).containsExactly(7, 7)
        assertThat(given.lines.map { it.id }).containsOnly(UUID(0, 0))

        val stored = database.findAll(KtInvoice::class.java).single()
        assertThat(stored.number).startsWith("SO")
        assertThat(stored.note).isEqualTo("sent ${stored.number}")
        stored.number = "SO-1"
        database.save(stored)
        assertThat(database.findAll(KtInvoice::class.java).single().number).isEqualTo("SO-1")
        database.deleteAll(KtInvoice::class.java)
    }
}
