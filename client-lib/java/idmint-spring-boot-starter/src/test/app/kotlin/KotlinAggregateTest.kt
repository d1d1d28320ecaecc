package io.idmint.spring.jdbc

import io.idmint.spring.IdMintId
import java.util.UUID
import org.assertj.core.api.Assertions.assertThat
import org.junit.jupiter.api.Test
import org.springframework.beans.factory.annotation.Autowired
import org.springframework.data.annotation.Id
import org.springframework.data.jdbc.core.JdbcAggregateTemplate

data class Token(val note: String, @Id @IdMintId("uuid7") val id: UUID = UUID(0, 0))

@JdbcSlice
class KotlinAggregateTest {
    @Autowired lateinit var template: JdbcAggregateTemplate

    @Test
    fun aDataClassIsCopiedWithItsNewKey() {
        val first = template.save(Token("first"))
        val second = template.save(template.save(Token("second")).copy(note = "changed"))
        assertThat(first.id.version()).isEqualTo(7)
        assertThat(template.findAll(Token::class.java)).containsExactlyInAnyOrder(first, second)
    }
}
