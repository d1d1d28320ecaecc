package io.idmint.spring.jpa;

import jakarta.persistence.MappedSuperclass;

/** What the entities of these tests have beside their keys. */
@MappedSuperclass
public class Row {
    private String note;

    public String getNote() {
        return note;
    }

    public void setNote(String note) {
        this.note = note;
    }
}
